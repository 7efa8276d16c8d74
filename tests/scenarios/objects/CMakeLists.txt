add_library(object_fixture OBJECT fixture.c families.c)
target_link_libraries(object_fixture PUBLIC log_listener cushim_cuda cushim_runtime)

foreach(scenario abandoned_captures explanations language_runtimes log_callbacks overtaken_creates
    allocation_map bypassing_code captured_allocations counted_kinds exec_contexts failed_calls
    failed_captures
    fork_and_exit green_contexts link_states pinned_sources pool_memory_order refs release_after_reset
    release_during_capture release_during_context_end release_in_any_order release_in_callback
    release_on_any_thread reused_addresses scope_over_dead_context scopes shares)
  cushim_add_test(objects_${scenario} SOURCES ${scenario}.c LIBRARIES object_fixture DRIVER)
endforeach()

cushim_add_test(objects_graphics_resources SOURCES graphics_resources.c
  LIBRARIES object_fixture SIMULATOR)
cushim_add_test(objects_random_sequences SOURCES random_sequences.c model.c
  LIBRARIES object_fixture SIMULATOR)
file(GLOB random_lifetimes CONFIGURE_DEPENDS random_lifetimes/*.c)
cushim_add_test(objects_random_lifetimes SOURCES ${random_lifetimes} LIBRARIES object_fixture DRIVER)

# The linker can redirect the runtime's allocations only if it and the shims are in the program.
cushim_add_test(objects_out_of_memory
  SOURCES out_of_memory.c fixture.c $<TARGET_OBJECTS:cushim_cuda>
  LIBRARIES log_listener cushim_runtime_static SIMULATOR)
target_include_directories(test_objects_out_of_memory PRIVATE
  $<TARGET_PROPERTY:cushim_cuda,INTERFACE_INCLUDE_DIRECTORIES>)
add_dependencies(test_objects_out_of_memory cushim_cuda)
if(WIN32)
  set(wrapped --wrap=__imp__aligned_malloc,--wrap=__imp_CreateThread,--wrap=__emutls_get_address)
else()
  set(wrapped --wrap=aligned_alloc,--wrap=pthread_create)
endif()
target_link_options(test_objects_out_of_memory PRIVATE
  "LINKER:--wrap=malloc,--wrap=calloc,${wrapped}")

cushim_add_test(objects_imported_objects SOURCES imported_objects.c LIBRARIES object_fixture
  ENVIRONMENT "CUSHIM_CUDA_LIBRARY=$<TARGET_FILE:imports_stand_in>"
  NOT_ON_WINDOWS "its driver adds to the simulator by linking it, and a DLL inherits no exports")
if(NOT WIN32)
  add_library(imports_stand_in MODULE imports_stand_in.c)
  target_link_libraries(imports_stand_in PRIVATE cushim_sim cushim_cuda_headers)
  add_dependencies(test_objects_imported_objects imports_stand_in)
endif()

cushim_add_test(objects_many_counts SOURCES many_counts.c LIBRARIES cushim_runtime)
