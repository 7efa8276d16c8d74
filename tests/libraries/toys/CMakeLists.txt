# Small libraries of our own, with the shapes that cuda.h lacks.
foreach(name plain tracer layer habits)
  add_library(cushim_toy_${name} SHARED ${name}.c)
  cushim_generate(toy_${name}_shims SHARED SPEC ${name}.json INCLUDE_DIRS .)
  add_dependencies(toy_${name}_shims cushim_toy_${name})
endforeach()
set_target_properties(cushim_toy_plain PROPERTIES LIBRARY_OUTPUT_DIRECTORY off-the-run-path)
set_target_properties(cushim_toy_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY off-the-run-path)
target_link_libraries(cushim_toy_plain PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(cushim_toy_layer PRIVATE cushim_sim cushim_cuda_headers)
target_link_libraries(cushim_toy_habits PRIVATE cushim_sim cushim_cuda_headers)

cushim_add_test(libraries_toy_plain SOURCES plain_test.c
  LIBRARIES toy_plain_shims cushim_testing_cuda
  ENVIRONMENT "CUSHIM_PLAIN_LIBRARY=$<TARGET_FILE:cushim_toy_plain>")
cushim_add_test(libraries_toy_tracer SOURCES tracer_test.c
  LIBRARIES toy_tracer_shims cushim_testing
  ENVIRONMENT "CUSHIM_TRACER_LIBRARY=$<TARGET_FILE:cushim_toy_tracer>")
cushim_add_test(libraries_toy_layer SOURCES layer_test.c layer_handles_test.c SIMULATOR
  LIBRARIES toy_layer_shims cushim_cuda cushim_testing_cuda
  ENVIRONMENT "CUSHIM_LAYER_LIBRARY=$<TARGET_FILE:cushim_toy_layer>")
cushim_add_test(libraries_toy_habits SOURCES habits_test.c SIMULATOR
  LIBRARIES toy_habits_shims cushim_cuda cushim_testing_cuda
  ENVIRONMENT "CUSHIM_HABITS_LIBRARY=$<TARGET_FILE:cushim_toy_habits>")

add_executable(toy_where where.c)
target_link_libraries(toy_where PRIVATE toy_plain_shims)
set_target_properties(toy_where PROPERTIES BUILD_RPATH_USE_ORIGIN OFF) # the test moves it
cushim_add_test(libraries_search ONCE COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/../search.sh"
  "$<TARGET_FILE:toy_where>" "$<TARGET_FILE:toy_plain_shims>" "$<TARGET_FILE:cushim_toy_plain>"
  "$<TARGET_SONAME_FILE:cushim_runtime>")
