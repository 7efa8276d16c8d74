# The harness: testing.h says how to use it. Tests that call a driver link cushim_testing_cuda.
add_library(cushim_testing STATIC expect.c main.c runner.c system.c waiting.c)
target_include_directories(cushim_testing PUBLIC .)
target_link_libraries(cushim_testing PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
if(WIN32)
  target_sources(cushim_testing PRIVATE windows/cases.c windows/inspect.c windows/posix.c)
  target_include_directories(cushim_testing PUBLIC windows)
else()
  target_sources(cushim_testing PRIVATE linux/cases.c linux/inspect.c)
  target_link_libraries(cushim_testing PRIVATE cushim_check)
endif()

add_library(cushim_testing_cuda STATIC blocking.c driver.c kernels.c)
target_link_libraries(cushim_testing_cuda PUBLIC
  cushim_testing cushim_cuda_headers cushim_sim_headers)

add_subdirectory(self_test)
