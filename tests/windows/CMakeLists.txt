# What is peculiar to Windows: its loader, its DLLs and its compilers.

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
set(drive "${CUSHIM_TEST_DRIVE}")
set(scratch "${CMAKE_CURRENT_BINARY_DIR}/scratch")

# They are kept away from the programs, where the loader would find them.
foreach(name IN ITEMS library needy plugin private_copy)
  add_library(fake_${name} SHARED fakes/${name}.c)
  set_target_properties(fake_${name} PROPERTIES PREFIX "" RUNTIME_OUTPUT_DIRECTORY fakes)
endforeach()
target_link_libraries(fake_needy PRIVATE fake_library)
target_link_libraries(fake_private_copy PRIVATE cushim_runtime_static)

add_library(windows_fixture STATIC fixture.c)
target_include_directories(windows_fixture PUBLIC "${PROJECT_SOURCE_DIR}/runtime/include")
target_link_libraries(windows_fixture PUBLIC cushim_testing)
add_dependencies(windows_fixture fake_needy fake_plugin fake_private_copy)
set(files "SCRATCH=${drive}${scratch}" "NOT_A_DLL=${drive}${here}/fixture.c"
  "FAKE=${drive}$<TARGET_FILE:fake_library>" "NEEDY=${drive}$<TARGET_FILE:fake_needy>"
  "PLUGIN=${drive}$<TARGET_FILE:fake_plugin>" "PRIVATE_COPY=${drive}$<TARGET_FILE:fake_private_copy>")

set(committed "${PROJECT_SOURCE_DIR}/generated/c")
add_library(windows_nvrtc STATIC "${committed}/cushim_nvrtc.c")
target_compile_definitions(windows_nvrtc PUBLIC CUSHIM_EMBED)
target_link_libraries(windows_nvrtc PUBLIC cushim_runtime)
configure_file("${committed}/cushim_nvrtc.h" nvrtc/cushim_nvrtc.h COPYONLY)
configure_file("${committed}/cushim_nvrtc_types.h" nvrtc/nvrtc.h COPYONLY)
target_include_directories(windows_nvrtc INTERFACE "${CMAKE_CURRENT_BINARY_DIR}/nvrtc")

add_library(windows_nvrtc_dll SHARED "${committed}/cushim_nvrtc.c")
target_link_libraries(windows_nvrtc_dll PRIVATE cushim_runtime)
add_dependencies(windows_fixture windows_nvrtc_dll)
list(APPEND files "SHIMS=${drive}$<TARGET_FILE:windows_nvrtc_dll>")
add_library(windows_real_nvrtc OBJECT real_nvrtc.c) # for the linter; wheels.sh builds and runs it
target_link_libraries(windows_real_nvrtc PRIVATE windows_nvrtc)

cushim_add_test(windows_loading SOURCES loading.c ENVIRONMENT ${files}
  LIBRARIES windows_fixture cushim_cuda windows_nvrtc)
add_test(NAME windows_scratch COMMAND "${CMAKE_COMMAND}" -E rm -rf "${scratch}")
set_tests_properties(windows_scratch PROPERTIES FIXTURES_SETUP scratch)
set_property(TEST windows_loading APPEND PROPERTY FIXTURES_REQUIRED scratch)
cushim_add_test(windows_plugins SOURCES plugins.c SIMULATOR ENVIRONMENT ${files}
  LIBRARIES windows_fixture cushim_cuda cushim_testing_cuda)
cushim_add_test(windows_platform SOURCES platform.c ENVIRONMENT ${files}
  LIBRARIES windows_fixture cushim_runtime_static)

if(NOT CMAKE_CROSSCOMPILING)
  return()
endif()
cushim_add_test(windows_exports ENVIRONMENT "OBJDUMP=${CMAKE_OBJDUMP}" COMMAND "${here}/exports.sh"
  $<TARGET_FILE:cushim_runtime> "${PROJECT_SOURCE_DIR}/tests/compat/pinned/runtime_symbols.txt")

if(NOT TARGET cushim::cushim)
  return()
endif()
set(tools "CUSHIM=$<TARGET_FILE:cushim::cushim>" "CC=${CMAKE_C_COMPILER}")
cushim_add_test(windows_msvc SLOW ENVIRONMENT ${tools}
  COMMAND "${here}/msvc.sh" "${CUSHIM_CUDA_INCLUDE_DIR}" ${CUSHIM_INCLUDE_DIRS})
cushim_add_test(windows_own_library SLOW ENVIRONMENT ${tools}
  COMMAND "${here}/own-library.sh" "${CMAKE_BINARY_DIR}")
set(CUSHIM_WINDOWS_WHEELS small CACHE STRING "Which of NVIDIA's wheels to test with: small or all")
cushim_add_test(windows_wheels SLOW TIMEOUT 900
  ENVIRONMENT ${tools} "CUDA_INCLUDE=${CUSHIM_CUDA_INCLUDE_DIR}"
  COMMAND "${here}/wheels.sh" "${CMAKE_BINARY_DIR}" ${CUSHIM_WINDOWS_WHEELS})
