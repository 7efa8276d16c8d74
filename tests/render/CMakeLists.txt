cushim_add_test(render
  SOURCES mustache.c
  LIBRARIES cushim_case_harness
  COMMAND test_render "${CMAKE_CURRENT_SOURCE_DIR}/cases")
