cushim_add_test(check_mode SOURCES reports.c dead_handles.c overruns.c faults.c process.c
  LIBRARIES cushim_cuda cushim_test_support DRIVER)
