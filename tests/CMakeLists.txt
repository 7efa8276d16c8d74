# The other folders test the generator, or ELF files and Linux's loader.
if(WIN32)
  foreach(folder IN ITEMS support conformance simulator scenarios torture check windows)
    add_subdirectory(${folder})
  endforeach()
  add_subdirectory(consumers)
  return()
endif()

foreach(folder IN ITEMS support runtime conformance simulator scenarios torture check libraries
    bench loading versions compat consumers docs standalone)
  add_subdirectory(${folder})
endforeach()

if(CUSHIM_BUILD_RUN AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(run)
endif()

if(CUSHIM_BUILD_GENERATOR)
  foreach(folder IN ITEMS generator render spec init fuzz)
    add_subdirectory(${folder})
  endforeach()
endif()

# The scenarios and check mode's tests once more on older drivers. They share ctest's own files in
# those folders, so they take turns.
foreach(version IN ITEMS 12000 12040)
  if(version LESS CUSHIM_CUDA_VERSION)
    cushim_add_test(old_driver_${version} ONCE SLOW
      COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/scenarios/old-driver.sh" ${version} "${CMAKE_CTEST_COMMAND}"
        "${CMAKE_CURRENT_BINARY_DIR}/scenarios" "${CMAKE_CURRENT_BINARY_DIR}/check")
    set_tests_properties(old_driver_${version} PROPERTIES RESOURCE_LOCK old_driver)
  endif()
endforeach()
