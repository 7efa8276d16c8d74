cushim_add_test(runtime_structures SOURCES structures.c
  LIBRARIES cushim_runtime_static Threads::Threads)

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
add_test(NAME runtime_layers COMMAND "${here}/layers.sh" $<TARGET_OBJECTS:cushim_runtime_static>
  COMMAND_EXPAND_LISTS)
set_tests_properties(runtime_layers PROPERTIES ENVIRONMENT "NM=${CMAKE_NM}")
cushim_add_test(runtime_layers_can_fail ONCE
  COMMAND "${here}/layers-can-fail.sh" "${CMAKE_C_COMPILER}" ENVIRONMENT "NM=${CMAKE_NM}")
