add_library(example_kernel STATIC kernel.c)
target_link_libraries(example_kernel PRIVATE cushim_sim_headers ${CMAKE_DL_LIBS})

add_executable(find_gpu find_gpu.c)
target_link_libraries(find_gpu PRIVATE cushim::cuda example_kernel)

add_executable(launch launch.c)
target_link_libraries(launch PRIVATE cushim::cuda example_kernel Threads::Threads)

add_executable(launch_dropin launch_dropin.c)
target_link_libraries(launch_dropin PRIVATE cushim::cuda_dropin example_kernel Threads::Threads)

if(CUSHIM_TESTS)
  cushim_add_test(example_launch COMMAND launch DRIVER)
  cushim_add_test(example_launch_dropin COMMAND launch_dropin DRIVER)
endif()

# The same program from standalone files, with no CUDA header on its include path. A sanitizer
# would only compile the runtime and the shims a second time, and full optimisation is slow.
if(CUSHIM_TESTS AND TARGET cushim::cushim AND NOT CUSHIM_SANITIZE)
  cushim_newest_headers(newest)
  cushim_generate(standalone_cuda STANDALONE SPEC cuda INCLUDE_DIRS "${newest}")
  target_compile_options(standalone_cuda PRIVATE
    "$<$<C_COMPILER_ID:GNU,Clang>:$<IF:$<CONFIG:None>,-O0,-O1>;-g0>")
  add_executable(launch_standalone launch.c)
  target_link_libraries(launch_standalone PRIVATE standalone_cuda example_kernel Threads::Threads)
  cushim_add_test(example_launch_standalone COMMAND launch_standalone DRIVER)
endif()

# luajit runs on the host, and cannot load a sanitized library.
if(CUSHIM_TESTS AND TARGET cushim::cushim AND NOT CUSHIM_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  cushim_add_test(example_luajit SIMULATOR ONCE
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/luajit/test.sh" $<TARGET_FILE:cushim::runtime>
      $<TARGET_FILE:cushim::cuda> $<TARGET_FILE:cushim::cushim> "${CUSHIM_CUDA_INCLUDE_DIR}")
endif()
