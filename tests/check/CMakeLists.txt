cushim_add_test(check_mode SOURCES reports.c dead_handles.c overruns.c faults.c process.c threads.c
  causes.c kernels.c graphs.c stacks.c
  LIBRARIES cushim_cuda cushim_testing_cuda DRIVER)
set_target_properties(test_check_mode PROPERTIES ENABLE_EXPORTS ON) # stacks.c looks for its names

cushim_add_test(check_remedies ONCE COMMAND "${CMAKE_COMMAND}" "-DPARTS=${PROJECT_SOURCE_DIR}/specs/parts"
  -P "${CMAKE_CURRENT_SOURCE_DIR}/remedies.cmake")

if(NOT CMAKE_CROSSCOMPILING)
  cushim_add_test(check_python_frames DRIVER ONCE NOT_ON_WINDOWS "it is a shell script"
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/python_frames.sh"
      "${CMAKE_CURRENT_SOURCE_DIR}/python_frames.py" "$<TARGET_FILE:cushim_cuda>")
endif()

# `where` is DRIVER or SIMULATOR.
function(add_quiet_test name mode program where)
  cushim_add_test(quiet_${name} ${where} ONCE
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/quiet.sh" ${mode} ${CMAKE_CROSSCOMPILING_EMULATOR}
      "$<TARGET_FILE:${program}>")
endfunction()

foreach(example launch launch_dropin)
  add_quiet_test(${example} 1 ${example} DRIVER)
  add_quiet_test(${example}_sync sync ${example} DRIVER)
endforeach()

# All scenarios, except those that give check mode something to say on purpose.
set(loud
  callbacks_naive_designs callbacks_skipped_by_fault objects_failed_calls # fault, or free wrongly
  callbacks_shutdown objects_allocation_map objects_fork_and_exit # exit with objects live
  objects_language_runtimes objects_log_callbacks
  objects_bypassing_code objects_release_during_capture) # other code reuses a dead handle
foreach(half callbacks objects)
  set(folder "${PROJECT_SOURCE_DIR}/tests/scenarios/${half}")
  get_property(scenarios DIRECTORY "${folder}" PROPERTY TESTS)
  list(REMOVE_ITEM scenarios ${loud})
  # These bring their own driver, kinds, allocator or text.
  list(FILTER scenarios EXCLUDE REGEX "imported|out_of_memory|random_sequences|many_counts|manual")
  foreach(scenario IN LISTS scenarios)
    if(scenario STREQUAL "objects_graphics_resources") # a real driver knows none of its buffers
      add_quiet_test(${scenario} 1 test_${scenario} SIMULATOR)
    elseif(TARGET test_${scenario})
      add_quiet_test(${scenario} 1 test_${scenario} DRIVER)
    endif()
  endforeach()
endforeach()
