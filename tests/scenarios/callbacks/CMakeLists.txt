# One program for each scenario, which runs on the simulator and on a GPU.

add_library(callback_fixture STATIC entrances.c fixture.c races.c subscriptions.c)
target_link_libraries(callback_fixture PUBLIC cushim_cuda log_listener)

foreach(scenario
    awkward_unregister
    captured_host_function
    closing_client
    closure_ownership
    concurrent_registration
    every_entrance
    failed_registration
    language_lock
    naive_designs
    per_thread_stream
    queued_client
    replaced_node_parameters
    returned_values
    reused_handle
    shutdown
    skipped_by_fault
    stress)
  cushim_add_test(callbacks_${scenario} SOURCES ${scenario}.c LIBRARIES callback_fixture DRIVER)
endforeach()
cushim_add_test(callbacks_forked_child SOURCES forked_child.c LIBRARIES callback_fixture DRIVER
  NOT_ON_WINDOWS "Windows has no fork")
