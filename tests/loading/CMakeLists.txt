function(add_fake name source)
  add_library(${name} MODULE fakes/${source})
  target_compile_definitions(${name} PRIVATE ${ARGN})
endfunction()

add_fake(loading_driver driver.c DEVICES=FAKE_DEVICES)
add_fake(loading_bare_driver driver.c DEVICES=OTHER_FAKE_DEVICES)
add_fake(loading_stub stub.c)
add_fake(loading_plugin plugin.c)
set_target_properties(loading_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY soname)
set_target_properties(loading_bare_driver PROPERTIES OUTPUT_NAME cuda LIBRARY_OUTPUT_DIRECTORY bare)

# A hidden copy of the runtime and the shims, compiled as a wheel or a crate would.
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/runtime/*.c")
get_target_property(shims cushim_cuda CUSHIM_GENERATED_DIR)
add_library(embedded_cushim STATIC ${runtime_sources} "${shims}/cushim_cuda.c")
add_dependencies(embedded_cushim cushim_cuda_c_files)
target_compile_definitions(embedded_cushim PUBLIC CUSHIM_EMBED)
# One unoptimised unit is quicker to build, and speed is not the point.
set_target_properties(embedded_cushim PROPERTIES C_VISIBILITY_PRESET hidden
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties("${shims}/cushim_cuda.c" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(embedded_cushim PRIVATE -O0 -Wno-misleading-indentation)
target_include_directories(embedded_cushim PUBLIC "${PROJECT_SOURCE_DIR}/runtime/include" "${shims}")
target_link_libraries(embedded_cushim PUBLIC cushim_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})

foreach(name IN ITEMS loading_binding loading_other_binding loading_embedded_binding)
  add_fake(${name} binding.c)
endforeach()
target_link_libraries(loading_binding PRIVATE cushim_cuda)
target_link_libraries(loading_other_binding PRIVATE cushim_cuda)
target_link_libraries(loading_embedded_binding PRIVATE embedded_cushim)

cushim_add_test(loading_embedded_exports ONCE
  COMMAND "${CMAKE_NM}" --dynamic --defined-only "$<TARGET_FILE:loading_embedded_binding>")
set_tests_properties(loading_embedded_exports PROPERTIES PASS_REGULAR_EXPRESSION " binding\n"
  FAIL_REGULAR_EXPRESSION " (cushim|csm)_")

add_library(loading_fixture STATIC fixture.c)
target_include_directories(loading_fixture PUBLIC .)
target_link_libraries(loading_fixture PUBLIC cushim_testing)

set(driver "FAKE_DRIVER=$<TARGET_FILE:loading_driver>")

cushim_add_test(loading_first_calls SOURCES first_calls.c LIBRARIES loading_fixture cushim_cuda
  ENVIRONMENT "${driver}" "PLUGIN=$<TARGET_FILE:loading_plugin>")
set_target_properties(test_loading_first_calls PROPERTIES ENABLE_EXPORTS ON)

cushim_add_test(loading_choosing SOURCES choosing.c LIBRARIES loading_fixture cushim_cuda
  ENVIRONMENT "${driver}" "OTHER_FAKE_DRIVER=$<TARGET_FILE:loading_bare_driver>"
    "STUB=$<TARGET_FILE:loading_stub>" "TEXT_FILE=${CMAKE_CURRENT_LIST_FILE}")

cushim_add_test(loading_search SOURCES search.c LIBRARIES loading_fixture cushim_cuda
  ENVIRONMENT "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:loading_driver>")
cushim_add_test(loading_driver_folders SOURCES driver_folders.c LIBRARIES loading_fixture cushim_cuda
  ENVIRONMENT "${driver}" "OTHER_FAKE_DRIVER=$<TARGET_FILE:loading_bare_driver>"
    "STUB=$<TARGET_FILE:loading_stub>" "TEXT_FILE=${CMAKE_CURRENT_LIST_FILE}"
    "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}")
cushim_add_test(loading_no_driver SOURCES no_driver.c LIBRARIES cushim_cuda
  ENVIRONMENT "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:loading_bare_driver>")

cushim_add_test(loading_symbols SOURCES symbols.c per_thread.c
  LIBRARIES loading_fixture cushim_cuda ENVIRONMENT "${driver}")

cushim_add_test(loading_privileged SOURCES privileged.c
  LIBRARIES loading_fixture embedded_cushim ENVIRONMENT "${driver}")

cushim_add_test(loading_plugins SOURCES plugins.c LIBRARIES loading_fixture cushim_sim SIMULATOR
  ENVIRONMENT "BINDING=$<TARGET_FILE:loading_binding>"
    "OTHER_BINDING=$<TARGET_FILE:loading_other_binding>"
    "EMBEDDED_BINDING=$<TARGET_FILE:loading_embedded_binding>")
target_include_directories(test_loading_plugins PRIVATE "${PROJECT_SOURCE_DIR}/runtime/include")

if(TARGET cushim::cushim)
  add_subdirectory(reach)
endif()
