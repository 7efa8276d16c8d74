# Register its users with cushim_add_test(... LIBRARIES cushim_test_support DRIVER).
add_library(cushim_test_support STATIC driver.c kernels.c latch.c run.c)
target_include_directories(cushim_test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(cushim_test_support PUBLIC
  cushim_check cushim_cuda_headers cushim_sim_headers Threads::Threads ${CMAKE_DL_LIBS})
