# The shim libraries: cuda always, and the specs that CUSHIM_LIBRARIES names.

cushim_cuda_files(c folder)
_cushim_add_shims(cushim_cuda SHARED cuda "${folder}" cushim_cuda_dropin)
add_dependencies(cushim_cuda cushim_cuda_c_files)

set(shims cuda)
foreach(name IN LISTS CUSHIM_LIBRARIES)
  if(NOT EXISTS "${PROJECT_SOURCE_DIR}/specs/${name}.json")
    file(GLOB bundled RELATIVE "${PROJECT_SOURCE_DIR}/specs" "${PROJECT_SOURCE_DIR}/specs/*.json")
    list(FILTER bundled EXCLUDE REGEX "schema")
    list(TRANSFORM bundled REPLACE "\\.json$" "")
    message(FATAL_ERROR "CUSHIM_LIBRARIES names '${name}', and the bundled specs are: ${bundled}")
  endif()
  if(NOT name IN_LIST shims)
    list(APPEND shims ${name})
    cushim_generate(cushim_${name} SHARED SPEC ${name} DROPIN cushim_${name}_dropin
      OUTPUT_DIR ${name} INCLUDE_DIRS "${CUSHIM_CUDA_INCLUDE_DIR}" ${CUSHIM_INCLUDE_DIRS})
  endif()
endforeach()

foreach(name IN LISTS shims)
  target_link_libraries(cushim_${name} PUBLIC cushim_cuda_headers)
  cushim_publish(cushim_${name} cushim_${name}_dropin)
  cushim_versioned_library(cushim_${name})
endforeach()
set(CUSHIM_SHIMS ${shims} PARENT_SCOPE)
