find_file(CUSHIM_TOOLKIT_STUB libcuda.so NO_DEFAULT_PATH
  PATHS "${CUSHIM_CUDA_INCLUDE_DIR}/../lib64/stubs" "${CUSHIM_CUDA_INCLUDE_DIR}/../lib/stubs")
mark_as_advanced(CUSHIM_TOOLKIT_STUB)

cushim_add_test(conformance DRIVER
  SOURCES helpers.c stall.c bystanders.c callbacks.c capture.c code.c contexts.c copies.c crashes.c
    execs.c faults.c graphs.c loading.c memory.c nodes.c peers.c streams.c
  LIBRARIES cushim_testing_cuda
  ENVIRONMENT "CUSHIM_TEST_TOOLKIT_STUB=${CUSHIM_TOOLKIT_STUB}")
target_include_directories(test_conformance PRIVATE
  "$<TARGET_PROPERTY:cushim_sim_headers,CUSHIM_GENERATED>")
cushim_add_test(conformance_pools DRIVER SERIAL # it fills the device
  SOURCES helpers.c stall.c pools.c LIBRARIES cushim_testing_cuda)

# Without the generator, the simulator's runtime need not be of the toolkit's release.
if(TARGET cushim_sim_cudart AND TARGET cushim::cushim)
  cushim_add_test(conformance_cudart DRIVER CUDART
    SOURCES helpers.c cudart/devices.c cudart/memory.c cudart/work.c
    LIBRARIES cushim_testing_cuda)
  target_include_directories(test_conformance_cudart SYSTEM PRIVATE ${CUSHIM_INCLUDE_DIRS})
  target_compile_options(test_conformance_cudart PRIVATE -Wno-deprecated-declarations)
endif()
