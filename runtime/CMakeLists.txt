# The runtime needs only libc: no cuda.h, and no generated code.

file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
add_library(cushim_runtime_static STATIC ${sources})

# The hot paths cross several small files. The archive stays plain, for any compiler to link.
if(NOT CUSHIM_SANITIZE AND CMAKE_BUILD_TYPE MATCHES "Rel")
  add_library(cushim_runtime SHARED ${sources})
  include(CheckIPOSupported)
  check_ipo_supported(RESULT has_ipo LANGUAGES C)
  set_target_properties(cushim_runtime PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${has_ipo})
  target_compile_definitions(cushim_runtime PRIVATE CUSHIM_FLATTEN)
elseif(CUSHIM_TESTS AND NOT WIN32)
  add_library(cushim_runtime SHARED $<TARGET_OBJECTS:cushim_runtime_static>) # saves a compilation
else()
  add_library(cushim_runtime SHARED ${sources})
endif()

foreach(target cushim_runtime cushim_runtime_static)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cushim)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  if(NOT WIN32)
    target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  endif()
  _cushim_tune(${target})
endforeach()
if(MSVC)
  # cushim.lib is the DLL's import library.
  set_target_properties(cushim_runtime_static PROPERTIES OUTPUT_NAME cushim_static)
endif()

# An archive's dllexport would make a DLL of whatever links it export cushim, and nothing of its own.
if(WIN32)
  target_compile_definitions(cushim_runtime_static PRIVATE CUSHIM_EMBED)
endif()
