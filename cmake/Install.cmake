# Install rules, the CMake and pkg-config packages, and CPack. Unless an install folder is absolute,
# nothing installed holds the prefix, so the tree can be moved. Each file is in one component:
# runtime, development, generator or simulator.

include(CMakePackageConfigHelpers)
# CMake finds the prefix by going up once for each part of this, also for a ".".
cmake_path(SET package_dir NORMALIZE "${CMAKE_INSTALL_LIBDIR}/cmake/cushim")
set(data_dir "${CMAKE_INSTALL_DATADIR}/cushim")
set(staging "${PROJECT_BINARY_DIR}/package")
# In a folder of its own, so that the loader never takes it for the real driver.
set(simulator_folder cushim/sim)

# Installs the file that defines TARGET as cushim::NAME.
function(cushim_install_export target name)
  install(EXPORT ${target} NAMESPACE cushim:: FILE ${name}.cmake
    DESTINATION "${package_dir}/targets" COMPONENT development)
endfunction()

# Makes find_package define cushim::NAME where FILE is installed, and the targets after it are.
function(cushim_install_import target name file)
  cushim_install_export(${target} ${name})
  list(JOIN ARGN " " needed)
  set_property(DIRECTORY APPEND_STRING PROPERTY CUSHIM_IMPORTS
    "_cushim_import(${name} \"${file}\" ${needed})\n")
endfunction()

# Installs the library cushim_NAME. Further arguments name the libraries that it links.
function(cushim_install_library name)
  install(TARGETS cushim_${name} EXPORT cushim_${name}
    RUNTIME COMPONENT runtime
    LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
    ARCHIVE COMPONENT development
    INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  cushim_install_import(cushim_${name} ${name}
    "${CMAKE_INSTALL_LIBDIR}/$<TARGET_LINKER_FILE_NAME:cushim_${name}>" ${ARGN})
endfunction()

function(cushim_install_pkg_config name description library requires)
  if(IS_ABSOLUTE "${CMAKE_INSTALL_LIBDIR}")
    set(prefix "${CMAKE_INSTALL_PREFIX}")
  else()
    file(RELATIVE_PATH prefix "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" /)
    string(REGEX REPLACE "/$" "" prefix "\${pcfiledir}/${prefix}")
  endif()
  set(libdir "${CMAKE_INSTALL_LIBDIR}")
  set(includedir "${CMAKE_INSTALL_INCLUDEDIR}")
  set(cudaincludedir "${CUSHIM_CUDA_INCLUDE_DIR}")
  foreach(folder IN ITEMS libdir includedir)
    if(NOT IS_ABSOLUTE "${${folder}}")
      string(PREPEND ${folder} "\${prefix}/")
    endif()
  endforeach()
  foreach(folder IN ITEMS prefix libdir includedir cudaincludedir)
    string(REPLACE " " "\\ " ${folder} "${${folder}}")
  endforeach()
  set(simulator "")
  if(TARGET cushim_sim)
    set(simulator "\${libdir}/${simulator_folder}/$<TARGET_FILE_NAME:cushim_sim>")
  endif()
  set(template cushim.pc.in)
  if(requires)
    set(template shims.pc.in)
  endif()
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${template}" "${staging}/${name}.pc.in" @ONLY)
  file(GENERATE OUTPUT "${staging}/$<CONFIG>/${name}.pc" INPUT "${staging}/${name}.pc.in")
  install(FILES "${staging}/$<CONFIG>/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig"
    COMPONENT development)
endfunction()

# Gives a program a run path to each of these libraries that the loader would not find. Debian's
# libclang.so lies in a folder of LLVM's, but is only a link to a file in the system's.
function(cushim_install_run_paths program)
  set(system ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} ${CMAKE_PLATFORM_IMPLICIT_LINK_DIRECTORIES})
  foreach(library IN LISTS ARGN)
    file(REAL_PATH "${library}" file)
    cmake_path(GET library PARENT_PATH folder)
    cmake_path(GET file PARENT_PATH real_folder)
    if(NOT folder IN_LIST system AND NOT real_folder IN_LIST system AND NOT file MATCHES "\\.a$")
      set_property(TARGET ${program} APPEND PROPERTY INSTALL_RPATH "${folder}")
    endif()
  endforeach()
endfunction()

install(TARGETS cushim_cuda_headers EXPORT cushim_cuda_headers
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
cushim_install_export(cushim_cuda_headers cuda_headers)
cushim_install_library(runtime)
cushim_install_library(runtime_static)
install(DIRECTORY runtime/include/ TYPE INCLUDE COMPONENT development)
cushim_install_pkg_config(cushim "The runtime that cushim's shims share" cushim "")

foreach(name IN LISTS CUSHIM_SHIMS)
  cushim_install_library(${name} runtime)
  cushim_install_library(${name}_dropin ${name})
  set_property(TARGET cushim_${name} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  get_target_property(folder cushim_${name} CUSHIM_GENERATED_DIR)
  install(FILES "${folder}/cushim_${name}.h" TYPE INCLUDE COMPONENT development)
  install(FILES "${folder}/cushim_${name}.json" DESTINATION "${data_dir}" COMPONENT development)
  cushim_install_pkg_config(cushim-${name} "Thread-safe shims for ${name}" cushim_${name} cushim)
  cushim_install_pkg_config(cushim-${name}-dropin "The shims for ${name} under its own symbols"
    cushim_${name}_dropin cushim-${name})
endforeach()

if(TARGET cushim_sim)
  set(folder "${CMAKE_INSTALL_LIBDIR}/${simulator_folder}")
  install(TARGETS cushim_sim EXPORT cushim_sim DESTINATION "${folder}" COMPONENT simulator
    INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  cushim_install_import(cushim_sim sim "${folder}/$<TARGET_FILE_NAME:cushim_sim>")
  install(DIRECTORY simulator/include/ TYPE INCLUDE COMPONENT simulator)
endif()
if(TARGET cushim_sim_cudart)
  install(TARGETS cushim_sim_cudart LIBRARY DESTINATION "${folder}/cudart" COMPONENT simulator
    RUNTIME DESTINATION "${folder}" COMPONENT simulator)
endif()

if(TARGET cushim)
  cushim_install_run_paths(cushim "${CUSHIM_LIBCLANG_LIBRARY}" "${CUSHIM_JANSSON_LIBRARY}")
  install(TARGETS cushim EXPORT cushim COMPONENT generator)
  cushim_install_import(cushim cushim "${CMAKE_INSTALL_BINDIR}/$<TARGET_FILE_NAME:cushim>")
  install(FILES docs/cushim.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1" COMPONENT generator)
  install(FILES generator/cli/completion.bash RENAME cushim
    DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions" COMPONENT generator)
  install(DIRECTORY specs DESTINATION "${data_dir}" COMPONENT generator)
endif()

configure_package_config_file(cmake/cushimConfig.cmake.in "${staging}/cushimConfig.cmake"
  INSTALL_DESTINATION "${package_dir}" NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file("${staging}/cushimConfigVersion.cmake"
  COMPATIBILITY SameMajorVersion)
get_directory_property(imports CUSHIM_IMPORTS)
file(GENERATE OUTPUT "${staging}/$<CONFIG>/cushimImports.cmake" CONTENT "${imports}")
install(FILES "${staging}/cushimConfig.cmake" "${staging}/cushimConfigVersion.cmake"
  "${staging}/$<CONFIG>/cushimImports.cmake"
  cmake/CushimCudaHeaders.cmake cmake/CushimGenerate.cmake cmake/CushimStamp.cmake
  DESTINATION "${package_dir}" COMPONENT development)

if(CUSHIM_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SYSTEM_NAME "linux-${CMAKE_SYSTEM_PROCESSOR}")
  if(WIN32)
    set(CPACK_GENERATOR ZIP)
    set(CPACK_SYSTEM_NAME "windows-${CMAKE_SYSTEM_PROCESSOR}")
  endif()
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\.git($|/)" "/\\.deps/" "^${PROJECT_SOURCE_DIR}/build[^/]*/")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
