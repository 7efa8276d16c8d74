# The shim libraries: cuda always, and the specs that CUSHIM_LIBRARIES names.

if(NOT TARGET cushim_runtime OR NOT EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/c/cushim_cuda.c")
  return()
endif()

cushim_cuda_files(c folder)
_cushim_add_shims(cushim_cuda SHARED cuda "${folder}" cushim_cuda_dropin)
add_dependencies(cushim_cuda cushim_cuda_c_files)
target_link_libraries(cushim_cuda PUBLIC cushim_cuda_headers)
cushim_export_only(cushim_cuda "cushim_*")
