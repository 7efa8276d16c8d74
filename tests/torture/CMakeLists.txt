# For a longer run: torture [SECONDS [THREADS [SEED]]]
add_executable(torture main.c audit.c checks.c closures.c objects.c shelves.c upheavals.c)
target_link_libraries(torture PRIVATE cushim_cuda cushim_runtime cushim_sim_headers Threads::Threads
  ${CMAKE_DL_LIBS})
add_dependencies(torture cushim_sim)
cushim_add_test(torture COMMAND torture 4 8 DRIVER)
