# Install rules, the CMake and pkg-config packages, and CPack. Nothing installed holds the prefix,
# so the tree can be moved.

include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/cushim")
set(data_dir "${CMAKE_INSTALL_DATADIR}/cushim")
set(staging "${PROJECT_BINARY_DIR}/package")

function(cushim_install_pkg_config name description library requires)
  set(folder "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
  file(RELATIVE_PATH prefix "${folder}" "${CMAKE_INSTALL_PREFIX}")
  string(REGEX REPLACE "/$" "" prefix "${prefix}")
  file(RELATIVE_PATH libdir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  file(RELATIVE_PATH includedir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  string(REPLACE " " "\\ " cudaincludedir "${CUSHIM_CUDA_INCLUDE_DIR}")
  set(template cushim.pc.in)
  if(requires)
    set(template shims.pc.in)
  endif()
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${template}" "${staging}/${name}.pc" @ONLY)
  install(FILES "${staging}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

install(TARGETS cushim_runtime cushim_runtime_static cushim_cuda_headers EXPORT cushim
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY runtime/include/ TYPE INCLUDE)
cushim_install_pkg_config(cushim "The runtime that cushim's shims share" cushim "")

foreach(name IN LISTS CUSHIM_SHIMS)
  install(TARGETS cushim_${name} cushim_${name}_dropin EXPORT cushim)
  set_target_properties(cushim_${name} PROPERTIES INSTALL_RPATH "$ORIGIN")
  get_target_property(folder cushim_${name} CUSHIM_GENERATED_DIR)
  install(FILES "${folder}/cushim_${name}.h" TYPE INCLUDE)
  install(FILES "${folder}/cushim_${name}.json" DESTINATION "${data_dir}")
  cushim_install_pkg_config(cushim-${name} "Thread-safe shims for ${name}" cushim_${name} cushim)
  cushim_install_pkg_config(cushim-${name}-dropin "The shims for ${name} under its own symbols"
    cushim_${name}_dropin cushim-${name})
endforeach()

# In a folder of its own, so that the loader never takes it for the real driver.
install(TARGETS cushim_sim EXPORT cushim DESTINATION "${CMAKE_INSTALL_LIBDIR}/cushim/sim"
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY simulator/include/ TYPE INCLUDE)

if(TARGET cushim)
  # libclang is often outside the loader's path.
  set_target_properties(cushim PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS cushim EXPORT cushim)
  install(FILES docs/cushim.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
  install(FILES generator/cli/completion.bash RENAME cushim
    DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
  install(DIRECTORY specs DESTINATION "${data_dir}")
endif()

configure_package_config_file(cmake/cushimConfig.cmake.in "${staging}/cushimConfig.cmake"
  INSTALL_DESTINATION "${package_dir}" NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file("${staging}/cushimConfigVersion.cmake"
  COMPATIBILITY SameMajorVersion)
install(EXPORT cushim NAMESPACE cushim:: FILE cushimTargets.cmake DESTINATION "${package_dir}")
install(FILES "${staging}/cushimConfig.cmake" "${staging}/cushimConfigVersion.cmake"
  cmake/CushimCudaHeaders.cmake cmake/CushimGenerate.cmake cmake/CushimStamp.cmake
  DESTINATION "${package_dir}")

if(CUSHIM_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SYSTEM_NAME "linux-${CMAKE_SYSTEM_PROCESSOR}")
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\.git($|/)" "/\\.deps/" "^${PROJECT_SOURCE_DIR}/build[^/]*/")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
