add_custom_target(refresh_compat)

function(pin name file target)
  set(command "${CMAKE_CURRENT_SOURCE_DIR}/compare.sh" ${name}.txt "${file}")
  cushim_add_test(compat_${name} ONCE COMMAND ${command})
  add_custom_target(refresh_${name} COMMAND "${CMAKE_COMMAND}" -E env REFRESH=1 ${command} VERBATIM)
  add_dependencies(refresh_${name} ${target})
  add_dependencies(refresh_compat refresh_${name})
endfunction()

pin(runtime_symbols "$<TARGET_FILE:cushim_runtime>" cushim_runtime)

# The shims follow the header, and the list is that of the committed output.
if(CUSHIM_CUDA_VERSION EQUAL 13000)
  pin(cuda_symbols "$<TARGET_FILE:cushim_cuda>" cushim_cuda)
endif()

if(TARGET cushim::cushim)
  cushim_generate_files(compat_layouts_file SPEC headers.json TARGET layouts TEMPLATES templates
    INCLUDE_DIRS "${PROJECT_SOURCE_DIR}/runtime/include" "${PROJECT_SOURCE_DIR}/simulator/include"
    OUTPUT_DIR generated OUTPUTS layouts.txt)
  set_target_properties(compat_layouts_file PROPERTIES EXCLUDE_FROM_ALL OFF)
  pin(layouts "${CMAKE_CURRENT_BINARY_DIR}/generated/layouts.txt" compat_layouts_file)
endif()

add_library(compat_tally MODULE tally/tally.c)

function(use_tally name shims)
  cushim_add_test(compat_${name} SOURCES use_tally.c LIBRARIES ${shims} loading_harness
    ENVIRONMENT "CUSHIM_TALLY_LIBRARY=$<TARGET_FILE:compat_tally>")
endfunction()

# frozen/ is what version 0.1 wrote for tally/tally.json. Users commit such output, so it has to
# keep working with every later runtime: never regenerate it.
_cushim_add_shims(frozen_tally STATIC tally "${CMAKE_CURRENT_SOURCE_DIR}/frozen" "")
target_include_directories(frozen_tally PUBLIC tally)
use_tally(frozen_output frozen_tally)

if(TARGET cushim::cushim)
  cushim_generate(fresh_tally SPEC tally/tally.json INCLUDE_DIRS tally)
  use_tally(frozen_spec fresh_tally)
endif()
