cushim_generate_files(reach_files SPEC cuda TARGET reach TEMPLATES templates
  OUTPUT_DIR generated OUTPUTS recorder.c calls.c)
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")

add_library(reach_recorder MODULE "${generated}/recorder.c")
add_library(reach_legacy OBJECT "${generated}/calls.c")
add_library(reach_per_thread OBJECT "${generated}/calls.c")
target_compile_definitions(reach_per_thread PRIVATE CUDA_API_PER_THREAD_DEFAULT_STREAM)
foreach(target IN ITEMS reach_recorder reach_legacy reach_per_thread)
  add_dependencies(${target} reach_files)
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PRIVATE cushim_cuda)
  target_compile_options(${target} PRIVATE -O0 -g0) # thousands of functions, each run a few times
endforeach()

cushim_add_test(loading_reach SOURCES reach.c
  LIBRARIES reach_legacy reach_per_thread loading_fixture cushim_cuda_dropin
  ENVIRONMENT "RECORDER=$<TARGET_FILE:reach_recorder>")
set_target_properties(test_loading_reach PROPERTIES ENABLE_EXPORTS ON)
