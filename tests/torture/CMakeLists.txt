# For a longer run: torture [SECONDS [THREADS [SEED]]]
add_executable(torture main.c abandonment.c audit.c checks.c clients.c closures.c graphs.c holds.c
  objects.c pressure.c reports.c shelves.c upheavals.c versions.c watchdog.c)
target_link_libraries(torture PRIVATE cushim_cuda cushim_runtime cushim_testing_cuda)
add_dependencies(torture cushim_sim)
cushim_add_test(torture COMMAND torture 4 8 DRIVER)
set_tests_properties(torture PROPERTIES RUN_SERIAL ON) # it fills the device
cushim_add_test(torture_on_12000 COMMAND torture 2 8 SIMULATOR
  ENVIRONMENT CUSHIM_SIM_DRIVER_VERSION=12000)
cushim_add_test(torture_in_check_mode COMMAND torture 1 8 SIMULATOR
  ENVIRONMENT CUSHIM_CHECK=1 CUSHIM_STACKS=1)
