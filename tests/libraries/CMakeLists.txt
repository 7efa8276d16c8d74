# The bundled specs of the toolkit's libraries. Their headers are sought beside cuda.h and in
# CUSHIM_INCLUDE_DIRS; a test whose header is not there skips. other-versions.sh fetches more.
if(NOT TARGET cushim OR NOT TARGET cushim_testing_cuda)
  return()
endif()
add_subdirectory(toys)

# Sanitizers cannot see into the real libraries.
if(CUSHIM_SANITIZE)
  return()
endif()

set(folders "${CUSHIM_CUDA_INCLUDE_DIR}" ${CUSHIM_INCLUDE_DIRS})
if(EXISTS "${CUSHIM_CUDA_INCLUDE_DIR}/../nvvm/include")
  list(APPEND folders "${CUSHIM_CUDA_INCLUDE_DIR}/../nvvm/include")
endif()

# Sets OUT to a header that one of the specs needs and no folder has, or to "".
function(find_missing_header out)
  set(${out} "" PARENT_SCOPE)
  foreach(name IN LISTS ARGN)
    file(READ "${PROJECT_SOURCE_DIR}/specs/${name}.json" spec)
    string(JSON headers GET "${spec}" headers 0)
    if(NOT name MATCHES "^(nv|cufile$|cuda$)")
      list(APPEND headers crt/host_defines.h)
    endif()
    foreach(header IN LISTS headers)
      set(found FALSE)
      foreach(folder IN LISTS folders)
        if(EXISTS "${folder}/${header}")
          set(found TRUE)
        endif()
      endforeach()
      if(NOT found)
        set(${out} ${header} PARENT_SCOPE)
      endif()
    endforeach()
  endforeach()
endfunction()

function(add_skipped_test name header)
  cushim_add_test(${name} ONCE COMMAND sh -c
    "echo 'there is no ${header}: add its folder to CUSHIM_INCLUDE_DIRS' && exit 77")
endfunction()

set(tools "CUSHIM=$<TARGET_FILE:cushim>" "CUSHIM_RUNTIME=$<TARGET_FILE:cushim_runtime>")
file(GLOB specs CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/specs"
  "${PROJECT_SOURCE_DIR}/specs/*.json")
list(FILTER specs EXCLUDE REGEX "schema")
list(TRANSFORM specs REPLACE "\\.json$" "")
foreach(name IN LISTS specs)
  # Other tests compile the driver's shims, and the driver's exports need a GPU.
  set(level exported)
  if(name STREQUAL "cuda")
    set(level decided)
  endif()
  find_missing_header(missing ${name})
  if(missing)
    add_skipped_test(libraries_spec_${name} ${missing})
  else()
    cushim_add_test(libraries_spec_${name} ONCE SLOW
      COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/bundled.sh" ${level} ${name} ${folders}
      ENVIRONMENT ${tools} "CUDA_PATH=${CUSHIM_CUDA_INCLUDE_DIR}/..")
  endif()
endforeach()
cushim_add_test(libraries_companions ONCE ENVIRONMENT ${tools}
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/companions.sh" cuda "${CUSHIM_CUDA_INCLUDE_DIR}")
cushim_add_test(libraries_checks_can_fail ONCE ENVIRONMENT ${tools}
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/checks-can-fail.sh" "${CUSHIM_CUDA_INCLUDE_DIR}"
    "$<TARGET_FILE:cushim_toy_plain>")

# add_library_test(NAME SOURCE SPECS spec... [OPTIONS ...]) links the test to those specs' shims.
function(add_library_test name source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SPECS;OPTIONS")
  find_missing_header(missing ${arg_SPECS})
  if(missing)
    add_skipped_test(libraries_${name} ${missing})
    return()
  endif()
  foreach(spec IN LISTS arg_SPECS)
    if(NOT TARGET tested_${spec})
      cushim_generate(tested_${spec} STATIC SPEC ${spec} INCLUDE_DIRS ${folders})
      target_compile_options(tested_${spec} PRIVATE -O0 -g0)
      # Its header repeats the library's declarations, which are not ours to lint.
      target_include_directories(tested_${spec} SYSTEM INTERFACE
        "${CMAKE_CURRENT_BINARY_DIR}/tested_${spec}.generated")
    endif()
  endforeach()
  list(TRANSFORM arg_SPECS PREPEND tested_)
  cushim_add_test(libraries_${name} SOURCES ${source} ONCE ${arg_OPTIONS}
    LIBRARIES ${arg_SPECS} cushim_cuda cushim_testing_cuda m)
endfunction()

file(STRINGS "${CUSHIM_CUDA_INCLUDE_DIR}/cuda.h" old REGEX "define CUDA_VERSION 120[0-7]0")
if(old)
  add_skipped_test(libraries_nvrtc "nvrtc.h of 12.8 or later")
else()
  add_library_test(nvrtc nvrtc.c SPECS nvrtc)
endif()
add_library_test(cudnn cudnn.c SPECS cudnn)
add_library_test(compile_and_launch gpu/compile_and_launch.c SPECS nvrtc nvjitlink OPTIONS DRIVER)
add_library_test(cupti gpu/cupti_subscription.c SPECS cupti OPTIONS DRIVER)
add_library_test(cudart_graphs gpu/cudart_graphs.c SPECS cudart OPTIONS DRIVER CUDART)
add_library_test(cudart_work gpu/cudart_work.c SPECS cudart OPTIONS DRIVER CUDART)
add_library_test(opengl gpu/opengl.c SPECS cudart OPTIONS DRIVER)

# gpu/NAME.c lists a spec's kinds for the tests of gpu/lifecycle.c.
set(options_of_cudart CUDART)
set(sibling_of_cublasxt cublas)
set(sibling_of_cufftxt cufft)
set(sibling_of_cusolversp cusolver cusparse)
foreach(name IN LISTS specs)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/gpu/${name}.c")
    add_library_test(lifecycle_${name} "gpu/${name}.c;gpu/lifecycle.c"
      SPECS ${name} ${sibling_of_${name}} OPTIONS DRIVER ${options_of_${name}})
  endif()
endforeach()

set_tests_properties(libraries_lifecycle_cudart PROPERTIES RUN_SERIAL TRUE) # it fills the device

# NVML comes with the driver, so its exports can be checked only beside a GPU.
add_library_test(nvml_exports exports.c SPECS nvml OPTIONS DRIVER)
if(TARGET test_libraries_nvml_exports)
  cushim_generate_files(nvml_facts SPEC nvml TARGET facts TEMPLATES templates
    INCLUDE_DIRS ${folders} OUTPUT_DIR nvml_facts OUTPUTS facts.h)
  add_dependencies(test_libraries_nvml_exports nvml_facts)
  target_include_directories(test_libraries_nvml_exports PRIVATE
    "${CMAKE_CURRENT_BINARY_DIR}/nvml_facts")
endif()
