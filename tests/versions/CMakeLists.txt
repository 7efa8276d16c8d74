cushim_add_test(versions_tracking SOURCES tracking.c LIBRARIES object_fixture DRIVER)
cushim_add_test(versions_newest SOURCES newest.c LIBRARIES object_fixture DRIVER)
cushim_add_test(versions_old_drivers SOURCES old_drivers.c LIBRARIES object_fixture SIMULATOR)
foreach(test IN ITEMS test_versions_tracking test_versions_newest test_versions_old_drivers)
  target_include_directories(${test} PRIVATE ../scenarios/objects)
endforeach()

if(TARGET cushim::cushim)
  cushim_generate_files(versions_table SPEC cuda TARGET table TEMPLATES templates
    OUTPUT_DIR generated OUTPUTS table.c)
  cushim_add_test(versions_lookups SOURCES lookups.c "${CMAKE_CURRENT_BINARY_DIR}/generated/table.c"
    LIBRARIES cushim_testing_cuda cushim_cuda DRIVER)
  target_include_directories(test_versions_lookups PRIVATE .)
  add_dependencies(test_versions_lookups versions_table)
endif()
