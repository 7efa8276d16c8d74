cushim_add_test(harness_settling SOURCES settling.c)

add_executable(harness_samples samples.c shared_fixture.c)
add_executable(harness_empty shared_fixture.c)
target_link_libraries(harness_samples PRIVATE cushim_testing)
target_link_libraries(harness_empty PRIVATE cushim_testing)
cushim_add_test(harness COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/verdicts.sh"
  "$<TARGET_FILE:harness_samples>" "$<TARGET_FILE:harness_empty>" ${CMAKE_CROSSCOMPILING_EMULATOR})
