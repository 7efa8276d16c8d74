# Each NAME.c is the test lifetimes_NAME, unless there is a NAME.h: then the tests share it.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.c)
file(GLOB shared CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.h)
list(TRANSFORM shared REPLACE "\\.h$" ".c")

add_library(lifetime_fixture STATIC ../objects/fixture.c)
target_include_directories(lifetime_fixture PUBLIC ../objects)
target_link_libraries(lifetime_fixture PUBLIC log_listener cushim_cuda cushim_runtime)

foreach(source IN LISTS sources)
  get_filename_component(scenario ${source} NAME_WE)
  if(source IN_LIST shared)
    target_sources(lifetime_fixture PRIVATE ${source})
  else()
    cushim_add_test(lifetimes_${scenario} SOURCES ${source} LIBRARIES lifetime_fixture DRIVER)
  endif()
endforeach()
# These fill the device.
set_tests_properties(lifetimes_pressure lifetimes_collections PROPERTIES RUN_SERIAL TRUE)
