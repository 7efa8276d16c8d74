add_library(cushim_case_fixture OBJECT fixture.c)
target_include_directories(cushim_case_fixture PUBLIC .)
target_link_libraries(cushim_case_fixture PUBLIC cushim_generator cushim_testing)

cushim_add_test(spec
  SOURCES loading.c limits.c properties.c schemas.c
  LIBRARIES cushim_case_fixture
  ENVIRONMENT "CASES=${CMAKE_CURRENT_SOURCE_DIR}/cases")
