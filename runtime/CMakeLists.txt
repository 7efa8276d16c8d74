# The runtime needs only libc: no cuda.h, and no generated code.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(cushim_runtime_objects OBJECT ${sources})
target_include_directories(cushim_runtime_objects PRIVATE include)

add_library(cushim_runtime SHARED $<TARGET_OBJECTS:cushim_runtime_objects>)
add_library(cushim_runtime_static STATIC $<TARGET_OBJECTS:cushim_runtime_objects>)
foreach(target cushim_runtime cushim_runtime_static)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cushim)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
