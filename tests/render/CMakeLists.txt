cushim_add_test(render
  SOURCES mustache.c
  LIBRARIES cushim_case_fixture
  ENVIRONMENT "CASES=${CMAKE_CURRENT_SOURCE_DIR}/cases")
