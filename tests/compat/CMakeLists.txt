add_custom_target(refresh_compat)

function(pin name file target)
  set(command "${CMAKE_CURRENT_SOURCE_DIR}/compare.sh" ${name}.txt "${file}")
  cushim_add_test(compat_${name} ONCE COMMAND ${command})
  add_custom_target(refresh_${name} COMMAND "${CMAKE_COMMAND}" -E env REFRESH=1 ${command} VERBATIM)
  add_dependencies(refresh_${name} ${target})
  add_dependencies(refresh_compat refresh_${name})
endfunction()

pin(runtime_symbols "$<TARGET_FILE:cushim_runtime>" cushim_runtime)

# The shims follow the header. The list is that of 13.0, to which later releases only add.
if(CUSHIM_SHIMS_VERSION EQUAL 13000)
  pin(cuda_symbols "$<TARGET_FILE:cushim_cuda>" cushim_cuda)
elseif(CUSHIM_SHIMS_VERSION GREATER 13000)
  cushim_add_test(compat_cuda_symbols ONCE COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/compare.sh"
    cuda_symbols.txt "$<TARGET_FILE:cushim_cuda>" --or-more)
endif()

if(TARGET cushim::cushim)
  cushim_generate_files(compat_layouts_file SPEC headers.json TARGET layouts TEMPLATES templates
    INCLUDE_DIRS "${PROJECT_SOURCE_DIR}/runtime/include" "${PROJECT_SOURCE_DIR}/simulator/include"
    OUTPUT_DIR generated OUTPUTS layouts.txt)
  set_target_properties(compat_layouts_file PROPERTIES EXCLUDE_FROM_ALL OFF)
  pin(layouts "${CMAKE_CURRENT_BINARY_DIR}/generated/layouts.txt" compat_layouts_file)
endif()

add_library(compat_tally MODULE tally/tally.c)
add_library(compat_job MODULE job/job.c)

# The shims are the targets NAME_ORIGIN.
function(use_shims test name origin)
  set(shims ${name}_${origin})
  if(name STREQUAL "job")
    list(APPEND shims gpu_${origin})
  endif()
  cushim_add_test(compat_${test} SOURCES use_${name}.c SIMULATOR
    LIBRARIES ${shims} cushim_sim
    ENVIRONMENT "CUSHIM_TALLY_LIBRARY=$<TARGET_FILE:compat_tally>"
      "CUSHIM_JOB_LIBRARY=$<TARGET_FILE:compat_job>"
      "CUSHIM_GPU_LIBRARY=$<TARGET_FILE:cushim_sim>"
      "CUSHIM_WORK_LIBRARY=$<TARGET_FILE:cushim_sim>")
endfunction()

# frozen/VERSION is what that version wrote for those of these specs that it had. Users commit such
# specs and such output, so both have to keep working: never change a released version's folder.
file(GLOB versions CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/frozen" frozen/*)
foreach(name IN ITEMS tally gpu work job)
  foreach(version IN LISTS versions)
    set(folder "${CMAKE_CURRENT_SOURCE_DIR}/frozen/${version}")
    if(EXISTS "${folder}/cushim_${name}.c")
      _cushim_add_shims(${name}_${version} STATIC ${name} "${folder}" "")
      target_include_directories(${name}_${version} PUBLIC ${name})
      use_shims(frozen_output_${name}_${version} ${name} ${version})
    endif()
  endforeach()
  if(TARGET cushim::cushim)
    cushim_generate(${name}_fresh SPEC ${name}/${name}.json INCLUDE_DIRS ${name})
    use_shims(frozen_spec_${name} ${name} fresh)
  endif()
endforeach()

if(CUSHIM_BUILD_GENERATOR)
  cushim_add_test(compat_old_specs ONCE SOURCES old_specs.c LIBRARIES cushim_scratch
    ENVIRONMENT "CUSHIM=$<TARGET_FILE:cushim>" "PROJECT=${PROJECT_SOURCE_DIR}"
      "CUDA_INCLUDE=${CUSHIM_CUDA_INCLUDE_DIR}" "CC=${CMAKE_C_COMPILER}")
  target_include_directories(test_compat_old_specs PRIVATE ../generator)
  add_dependencies(test_compat_old_specs cushim)
endif()

if(TARGET cushim::cushim)
  add_custom_target(freeze VERBATIM
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/freeze.sh" $<TARGET_FILE:cushim::cushim>
      ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()
