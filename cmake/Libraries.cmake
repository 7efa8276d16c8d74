# What the project's own libraries have in common.

# Makes a shared library export only the symbols that match the patterns, and stay mapped after
# dlclose: threads and trampolines of its code may outlive the caller's handle.
# A DLL does both in its source, and has the same name whichever compiler built it.
# VERSION names the symbols' version.
function(cushim_export_only target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" VERSION "")
  if(WIN32)
    set_target_properties(${target} PROPERTIES PREFIX "")
    return()
  endif()
  target_link_options(${target} PRIVATE "LINKER:-z,nodelete")
  # Meson hands even private link options on to a library's users, whose own symbols the script
  # would hide. There, hidden visibility alone keeps the rest in.
  if(CUSHIM_IN_MESON)
    return()
  endif()
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
  list(JOIN arg_UNPARSED_ARGUMENTS "; " patterns)
  file(CONFIGURE OUTPUT "${script}" CONTENT "${arg_VERSION}{ global: ${patterns}; local: *; };\n")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${script}")
  # Clang leaves its sanitizer runtime to the program, so there some symbols stay undefined.
  if(NOT CUSHIM_SANITIZE)
    target_link_options(${target} PRIVATE "LINKER:--no-undefined")
  endif()
endfunction()

function(cushim_versioned_library target)
  set_target_properties(${target} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${CUSHIM_SOVERSION})
  cushim_export_only(${target} "cushim_*")
endfunction()

# Gives each target cushim_X the name cushim::X, in this build and in the installed package.
function(cushim_publish)
  foreach(target IN LISTS ARGN)
    string(REGEX REPLACE "^cushim_" "" name ${target})
    add_library(cushim::${name} ALIAS ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  endforeach()
endfunction()

# The CUDA_VERSION that the driver's shims and the simulator are generated for.
if(TARGET cushim::cushim OR CUSHIM_BUILD_GENERATOR)
  set(CUSHIM_SHIMS_VERSION ${CUSHIM_CUDA_VERSION})
else()
  cushim_header_version("${PROJECT_SOURCE_DIR}/generated/c/cushim_cuda_types.h" CUSHIM_SHIMS_VERSION)
endif()

# Sets FOLDER_OUT to the folder with the files that `--target KIND` writes for the cuda spec, and
# adds the target cushim_cuda_KIND_files for their users to depend on. They are generated for the
# header that was found, or taken from generated/KIND if there is no generator. Those are for the
# newest release, and compile against generated/c/cushim_cuda_types.h whatever the toolkit.
function(cushim_cuda_files kind folder_out)
  if(TARGET cushim::cushim)
    set(folder "${PROJECT_BINARY_DIR}/generated/${kind}")
    set(templates "${PROJECT_SOURCE_DIR}/templates/${kind}")
    file(GLOB outputs CONFIGURE_DEPENDS RELATIVE "${templates}" "${templates}/*.mustache")
    list(TRANSFORM outputs REPLACE "\\.mustache$" "")
    list(TRANSFORM outputs REPLACE "NAME" "cuda")
    if(kind STREQUAL "c")
      list(APPEND outputs cushim_cuda.json)
    endif()
    cushim_generate_files(cushim_cuda_${kind}_files
      SPEC cuda TARGET ${kind} OUTPUT_DIR "${folder}" OUTPUTS ${outputs})
  else()
    set(folder "${PROJECT_SOURCE_DIR}/generated/${kind}")
    add_custom_target(cushim_cuda_${kind}_files)
  endif()
  set(${folder_out} "${folder}" PARENT_SCOPE)
endfunction()
