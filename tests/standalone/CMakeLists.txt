# Standalone output, and the fit of shims to a real header. .ci/run adds releases.sh, which needs
# fetched headers, and bundled.sh for every spec.
foreach(place IN ITEMS before after)
  cushim_add_test(standalone_own_header_${place} SOURCES own_header.c DRIVER
    LIBRARIES cushim_testing cushim::cuda_dropin)
  string(TOUPPER ${place} macro)
  target_compile_definitions(test_standalone_own_header_${place} PRIVATE INCLUDE_${macro})
endforeach()

if(NOT TARGET cushim::cushim OR CMAKE_CROSSCOMPILING)
  return()
endif()

set(folders "${CUSHIM_CUDA_INCLUDE_DIR}" ${CUSHIM_INCLUDE_DIRS})
set(options ONCE ENVIRONMENT "CUSHIM=$<TARGET_FILE:cushim::cushim>")
cushim_add_test(standalone_awkward COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/awkward.sh" ${options})
cushim_add_test(standalone_bundled SLOW
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/bundled.sh" ${folders} ${options} "SPECS=cuda cudart cufft")
cushim_add_test(standalone_fit COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/fit.sh" ${options})
cushim_add_test(standalone_cmake COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/cmake.sh" ${options}
  "CMAKE=${CMAKE_COMMAND}")
