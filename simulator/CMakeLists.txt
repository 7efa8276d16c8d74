add_library(cushim_sim_headers INTERFACE)
target_include_directories(cushim_sim_headers INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
if(NOT CUSHIM_BUILD_SIMULATOR)
  return()
endif()

cushim_cuda_files(sim generated)
# For tests that go through every symbol.
set_target_properties(cushim_sim_headers PROPERTIES CUSHIM_GENERATED "${generated}")
file(GLOB sources CONFIGURE_DEPENDS */*.c)
list(FILTER sources EXCLUDE REGEX "/(platform|cudart)/[^/]*$")

add_library(cushim_sim SHARED ${sources} "${generated}/cushim_cuda_sim.c")
add_dependencies(cushim_sim cushim_cuda_sim_files)
target_include_directories(cushim_sim
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
  PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}" "${generated}")
target_link_libraries(cushim_sim PUBLIC cushim_cuda_headers)
if(NOT TARGET cushim::cushim)
  # The committed files are for the newest release, whose types stand in for the toolkit's.
  target_compile_options(cushim_sim PRIVATE
    "-include${PROJECT_SOURCE_DIR}/generated/c/cushim_cuda_types.h")
endif()
if(WIN32)
  target_sources(cushim_sim PRIVATE platform/windows.c)
  # Not beside the programs, which would load it in place of the driver.
  set_target_properties(cushim_sim PROPERTIES OUTPUT_NAME nvcuda DEFINE_SYMBOL CUSHIM_SIM_BUILDING
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin/sim")
else()
  target_sources(cushim_sim PRIVATE platform/posix.c)
  target_link_libraries(cushim_sim PRIVATE Threads::Threads)
  set_target_properties(cushim_sim PROPERTIES
    OUTPUT_NAME cuda SUFFIX .so.1 C_VISIBILITY_PRESET hidden)
endif()
cushim_export_only(cushim_sim "cu*")

include(cudart/cudart.cmake)
