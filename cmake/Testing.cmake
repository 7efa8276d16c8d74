# cushim_add_test(NAME
#   [SOURCES file...]     builds the program test_NAME, linked to LIBRARIES and tests/support
#   [LIBRARIES target...]
#   [COMMAND word...]     what to run, if not that program
#   [ENVIRONMENT NAME=VALUE...]
#   [TIMEOUT seconds]
#   [NOT_ON_WINDOWS why]  there it is not built, and is skipped with this reason
#   [SIMULATOR]           the shims load the simulator
#   [DRIVER]              the same, and scripts/gpu-suite runs the test on a GPU
#   [CUDART]              with either, they load the simulator's CUDA runtime too
#   [SERIAL]              no other test runs meanwhile
#   [SLOW]                it mostly compiles, or repeats others: only "ctest -C full" runs it
#   [ONCE])               sanitizers add nothing, so CI runs it in the plain build only
#
# Exit status 77 means skipped.
function(cushim_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SIMULATOR;DRIVER;CUDART;SERIAL;SLOW;ONCE"
    "TIMEOUT;NOT_ON_WINDOWS" "SOURCES;LIBRARIES;COMMAND;ENVIRONMENT")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "cushim_add_test(${name}): unknown arguments ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(WIN32 AND arg_NOT_ON_WINDOWS)
    add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E echo "skipped ${name}: ${arg_NOT_ON_WINDOWS}")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
    return()
  endif()
  if(arg_SOURCES)
    add_executable(test_${name} ${arg_SOURCES})
    target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES} cushim_testing)
  endif()
  if(NOT arg_COMMAND)
    set(arg_COMMAND test_${name})
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 300)
  endif()
  if(arg_SIMULATOR OR arg_DRIVER)
    list(APPEND arg_ENVIRONMENT "CUSHIM_CUDA_LIBRARY=${CUSHIM_TEST_DRIVE}$<TARGET_FILE:cushim_sim>")
    if(arg_SOURCES)
      add_dependencies(test_${name} cushim_sim)
    endif()
  endif()
  if(arg_CUDART)
    list(APPEND arg_ENVIRONMENT
      "CUSHIM_CUDART_LIBRARY=${CUSHIM_TEST_DRIVE}$<TARGET_FILE:cushim_sim_cudart>")
    if(arg_SOURCES)
      add_dependencies(test_${name} cushim_sim_cudart)
    endif()
  endif()
  set(labels "")
  if(arg_DRIVER)
    list(APPEND labels driver)
  endif()
  if(arg_ONCE)
    list(APPEND labels once)
  endif()
  set(only "")
  if(arg_SLOW)
    set(only CONFIGURATIONS full)
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND} ${only})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" ENVIRONMENT "${arg_ENVIRONMENT}"
    TIMEOUT ${arg_TIMEOUT} RUN_SERIAL ${arg_SERIAL} SKIP_RETURN_CODE 77)
  if(CUSHIM_TEST_DRIVE)
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED wine)
  endif()
endfunction()

# Under wine, CUSHIM_TEST_DRIVE turns an absolute path of this machine into one for the program.
if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "/scripts/wine;")
  set(CUSHIM_TEST_DRIVE Z:)
  add_test(NAME wine_start COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} --start)
  add_test(NAME wine_stop COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} --stop)
  set_tests_properties(wine_start PROPERTIES FIXTURES_SETUP wine)
  set_tests_properties(wine_stop PROPERTIES FIXTURES_CLEANUP wine)
endif()

# Sets OUT to the folder of the newest cuda.h here: the build's, or one that scripts/cuda-headers
# has fetched.
function(cushim_newest_headers out)
  set(deps "$ENV{CUSHIM_DEPS_DIR}")
  if(NOT deps)
    set(deps "${PROJECT_SOURCE_DIR}/.deps")
  endif()
  file(GLOB fetched "${deps}/[0-9]*/include/cuda.h")
  set(newest 0)
  foreach(header IN LISTS fetched ITEMS "${CUSHIM_CUDA_INCLUDE_DIR}/cuda.h")
    cushim_header_version("${header}" version)
    if(version GREATER_EQUAL newest)
      set(newest ${version})
      cmake_path(GET header PARENT_PATH folder)
    endif()
  endforeach()
  message(STATUS "The newest cuda.h: version ${newest} in ${folder}")
  set(${out} "${folder}" PARENT_SCOPE)
endfunction()
