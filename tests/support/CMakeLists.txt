# The harness: testing.h says how to use it. Tests that call a driver link cushim_testing_cuda.
add_library(cushim_testing STATIC expect.c main.c runner.c system.c waiting.c)
target_include_directories(cushim_testing PUBLIC .)
target_link_libraries(cushim_testing PUBLIC Threads::Threads ${CMAKE_DL_LIBS} PRIVATE cushim_check)

add_library(cushim_testing_cuda STATIC driver.c gate.c kernels.c)
target_link_libraries(cushim_testing_cuda PUBLIC
  cushim_testing cushim_cuda_headers cushim_sim_headers)

add_subdirectory(self_test)

add_library(cushim_test_support STATIC old/driver.c old/kernels.c old/latch.c old/run.c)
target_include_directories(cushim_test_support PUBLIC old)
target_link_libraries(cushim_test_support PUBLIC
  cushim_check cushim_cuda_headers cushim_sim_headers Threads::Threads ${CMAKE_DL_LIBS})
