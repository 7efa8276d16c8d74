add_library(cushim_case_harness OBJECT harness.c)
target_include_directories(cushim_case_harness PUBLIC .)
target_link_libraries(cushim_case_harness PUBLIC cushim_generator cushim_check)

cushim_add_test(spec
  SOURCES main.c loading.c limits.c properties.c schemas.c
  LIBRARIES cushim_case_harness
  COMMAND test_spec "${CMAKE_CURRENT_SOURCE_DIR}/cases")
