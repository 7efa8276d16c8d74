add_library(log_listener STATIC listener.c)
target_include_directories(log_listener PUBLIC .)
target_link_libraries(log_listener PUBLIC cushim_testing_cuda)
target_link_options(log_listener INTERFACE LINKER:--undefined=log_listeners) # nobody need call it

cushim_add_test(silence_listener SOURCES samples.c LIBRARIES log_listener cushim_cuda DRIVER
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/verdicts.sh" ${CMAKE_CROSSCOMPILING_EMULATOR}
    "$<TARGET_FILE:test_silence_listener>")

foreach(example launch launch_dropin)
  get_target_property(libraries ${example} LINK_LIBRARIES)
  cushim_add_test(silence_${example} DRIVER LIBRARIES log_listener ${libraries}
    SOURCES "${PROJECT_SOURCE_DIR}/examples/${example}.c" whole_program.c)
endforeach()
