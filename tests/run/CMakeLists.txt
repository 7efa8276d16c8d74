set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(run_subject_objects OBJECT subject.c)
target_link_libraries(run_subject_objects PUBLIC cushim_cuda_headers Threads::Threads)
foreach(name subject subject_with_rpath subject_on_shims)
  add_executable(run_${name})
  target_link_libraries(run_${name} PRIVATE run_subject_objects)
endforeach()
target_link_libraries(run_subject PRIVATE cushim_sim)
set_target_properties(run_subject PROPERTIES SKIP_BUILD_RPATH ON)
target_link_libraries(run_subject_with_rpath PRIVATE cushim_sim)
target_link_options(run_subject_with_rpath PRIVATE LINKER:--disable-new-dtags)
target_link_libraries(run_subject_on_shims PRIVATE cushim_cuda_dropin)

add_executable(run_opener opener.c)
target_link_libraries(run_opener PRIVATE ${CMAKE_DL_LIBS})
add_executable(run_signaller signaller.c)
add_executable(run_owner owner.c)
target_link_libraries(run_owner PRIVATE cushim_cuda)

foreach(name odd_driver stub_driver)
  add_library(run_${name} MODULE odd_driver.c)
  set_target_properties(run_${name} PROPERTIES PREFIX "")
  # So that the compiler leaves its calls to itself to the loader.
  target_compile_options(run_${name} PRIVATE -O0)
endforeach()
target_compile_definitions(run_stub_driver PRIVATE EVERY_STATUS=34)
add_library(run_own_driver SHARED own_driver.c $<TARGET_OBJECTS:cushim_cuda>)
target_include_directories(run_own_driver PRIVATE
  $<TARGET_PROPERTY:cushim_cuda,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(run_own_driver PRIVATE cushim_runtime cushim_cuda_headers)
add_dependencies(run_own_driver cushim_cuda)
set_target_properties(run_own_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY own)

add_custom_target(run_programs DEPENDS cushim_run run_own_driver)
foreach(name subject subject_with_rpath subject_on_shims opener owner signaller odd_driver
    stub_driver)
  set_target_properties(run_${name} PROPERTIES OUTPUT_NAME ${name})
  add_dependencies(run_programs run_${name})
endforeach()

# A user's program with ASan, under a cushim without.
if(NOT CUSHIM_SANITIZE)
  include(CheckCSourceRuns)
  set(CMAKE_REQUIRED_LINK_OPTIONS -fsanitize=address)
  check_c_source_runs("int main(void) { return 0; }" CUSHIM_ASAN_RUNS)
  unset(CMAKE_REQUIRED_LINK_OPTIONS)
  if(CUSHIM_ASAN_RUNS)
    add_executable(run_subject_with_asan)
    target_link_libraries(run_subject_with_asan PRIVATE run_subject_objects cushim_sim)
    target_link_options(run_subject_with_asan PRIVATE -fsanitize=address LINKER:--disable-new-dtags)
    set_target_properties(run_subject_with_asan PROPERTIES OUTPUT_NAME subject_with_asan)
    add_dependencies(run_programs run_subject_with_asan)
  endif()
endif()

set(cushim "${PROJECT_BINARY_DIR}/run/cushim")
if(CUSHIM_BUILD_GENERATOR)
  set(cushim "$<TARGET_FILE:cushim>")
endif()
set(environment "RUN=$<TARGET_FILE:cushim_run>" "CUSHIM=${cushim}" "SANITIZE=${CUSHIM_SANITIZE}"
  "FORWARDER=$<TARGET_FILE:cushim_run_forwarder>" "SIMULATOR=$<TARGET_FILE:cushim_sim>"
  "PROGRAMS=${CMAKE_CURRENT_BINARY_DIR}")
cushim_add_test(run_trace_and_fail COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/trace_and_fail.sh"
  ENVIRONMENT ${environment} TIMEOUT 60)
foreach(name ways_in drivers process)
  cushim_add_test(run_${name} ONCE COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh"
    ENVIRONMENT ${environment} TIMEOUT 60)
endforeach()

# The programs of these two have no sanitizer's library.
if(CUSHIM_SANITIZE)
  return()
endif()
add_library(run_on_cudart OBJECT on_cudart.c) # for its warnings; the test links it
cushim_add_test(run_cudart ONCE ENVIRONMENT ${environment} TIMEOUT 60
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/cudart.sh" "${CMAKE_C_COMPILER}" "${CUSHIM_CUDA_INCLUDE_DIR}/..")

# Those of the GPU's tests that need only the driver.
find_program(CUSHIM_PYTHON python3)
if(CUSHIM_PYTHON)
  cushim_add_test(run_python_programs ONCE
    COMMAND "${CUSHIM_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/gpu/suite.py"
    ENVIRONMENT "CUSHIM_TEST_RUN='$<TARGET_FILE:cushim_run>' --sim")
endif()
