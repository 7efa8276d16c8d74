set(here "${CMAKE_CURRENT_SOURCE_DIR}")

if(CUSHIM_SANITIZE STREQUAL "thread")
  set(fewer CUSHIM_TEST_REGISTRATIONS=100000) # a million take 20 s there
endif()
cushim_add_test(simulator SIMULATOR
  SOURCES evidence.c hooks.c old_releases.c settings.c stress.c use_after_free.c
  LIBRARIES cushim_testing_cuda
  ENVIRONMENT ${fewer})
target_compile_definitions(test_simulator PRIVATE SIMULATED_VERSION=${CUSHIM_SHIMS_VERSION})
target_include_directories(test_simulator PRIVATE
  "$<TARGET_PROPERTY:cushim_sim_headers,CUSHIM_GENERATED>")

cushim_add_test(simulator_environment
  SOURCES linked.c LIBRARIES cushim_sim
  COMMAND "${here}/environment.sh" ${CMAKE_CROSSCOMPILING_EMULATOR}
    "$<TARGET_FILE:test_simulator_environment>")

if(WIN32) # beside the DLL that it links
  get_target_property(folder cushim_sim RUNTIME_OUTPUT_DIRECTORY)
  set_target_properties(test_simulator_environment PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${folder}")
endif()

if(NOT CUSHIM_SANITIZE)
  cushim_add_test(simulator_exports ONCE NOT_ON_WINDOWS "it reads an ELF file"
    COMMAND "${here}/exports.sh" "$<TARGET_FILE:cushim_sim>" "${CMAKE_NM}" "${CMAKE_C_COMPILER}"
      "${CUSHIM_CUDA_INCLUDE_DIR}" "${PROJECT_SOURCE_DIR}/simulator/include/cushim_sim.h")
endif()

# The 13.x bindings need a 13.x driver, and Python cannot load a sanitized or foreign library.
file(STRINGS "${CUSHIM_CUDA_INCLUDE_DIR}/cuda.h" recent REGEX "define CUDA_VERSION 1[3-9]")
if(recent AND NOT CUSHIM_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  cushim_add_test(simulator_cuda_bindings ONCE
    COMMAND "${here}/cuda_bindings.sh" "$<TARGET_FILE:cushim_sim>")
endif()

if(TARGET cushim_sim_cudart AND TARGET cushim::cushim)
  cushim_add_test(simulator_cudart SIMULATOR CUDART SOURCES cudart.c LIBRARIES cushim_testing_cuda)
  target_include_directories(test_simulator_cudart SYSTEM PRIVATE ${CUSHIM_INCLUDE_DIRS})
endif()
cushim_add_test(simulator_twins ONCE NOT_ON_WINDOWS "it only reads the committed models"
  COMMAND "${here}/twins.sh" "${PROJECT_SOURCE_DIR}/generated/c/cushim_cuda.json"
    "${PROJECT_SOURCE_DIR}/generated/c/cushim_cudart.json" all)
