# cushim_generate() and cushim_generate_files(). docs/building.md describes both.

include_guard(GLOBAL)
cmake_policy(VERSION 3.20...3.28)

# Sets SPEC_OUT to what the generator is given, and NAME_OUT to the name its files will carry.
function(_cushim_resolve_spec spec spec_out name_out)
  set(name "${spec}")
  if(spec MATCHES "/|\\.json$")
    cmake_path(ABSOLUTE_PATH spec NORMALIZE)
    if(NOT EXISTS "${spec}")
      message(FATAL_ERROR "cushim: the spec '${spec}' does not exist.")
    endif()
    # The generator explains a broken spec far better than CMake can, so no error is raised here.
    file(READ "${spec}" text)
    string(REGEX REPLACE "^[^{]+" "" text "${text}")
    string(JSON name ERROR_VARIABLE unnamed GET "${text}" name)
    if(unnamed)
      string(JSON name ERROR_VARIABLE unnamed GET "${text}" extends)
    endif()
    if(unnamed OR NOT name MATCHES "^[A-Za-z0-9_]+$")
      cmake_path(GET spec STEM name)
    endif()
  endif()
  set(${spec_out} "${spec}" PARENT_SCOPE)
  set(${name_out} "${name}" PARENT_SCOPE)
endfunction()

function(cushim_generate_files target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STRICT;STANDALONE" "SPEC;TARGET;TEMPLATES;OUTPUT_DIR"
    "OUTPUTS;INCLUDE_DIRS;DEFINES")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SPEC OR NOT arg_OUTPUT_DIR OR NOT arg_OUTPUTS)
    message(FATAL_ERROR "cushim_generate_files(${target}) needs SPEC, OUTPUT_DIR and OUTPUTS, and "
      "takes STANDALONE, TARGET, TEMPLATES, INCLUDE_DIRS, DEFINES and STRICT. It was given: ${ARGN}")
  endif()
  if(NOT TARGET cushim::cushim)
    message(FATAL_ERROR "cushim: '${target}' needs the generator, and this cushim has none. "
      "Install it, set CUSHIM_GENERATOR to a built one, or build with CUSHIM_BUILD_GENERATOR=ON.")
  endif()
  _cushim_resolve_spec("${arg_SPEC}" spec name)
  cmake_path(ABSOLUTE_PATH arg_OUTPUT_DIR BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  list(TRANSFORM arg_OUTPUTS PREPEND "${arg_OUTPUT_DIR}/")

  set(options "")
  if(NOT arg_INCLUDE_DIRS AND CUSHIM_CUDA_INCLUDE_DIR)
    set(arg_INCLUDE_DIRS "${CUSHIM_CUDA_INCLUDE_DIR}")
  endif()
  foreach(folder IN LISTS arg_INCLUDE_DIRS)
    cmake_path(ABSOLUTE_PATH folder)
    list(APPEND options -I "${folder}")
  endforeach()
  foreach(define IN LISTS arg_DEFINES)
    list(APPEND options -D "${define}")
  endforeach()
  if(arg_STRICT)
    list(APPEND options --strict)
  endif()
  if(arg_TARGET)
    list(APPEND options --target "${arg_TARGET}")
  endif()
  if(arg_STANDALONE)
    list(APPEND options --standalone)
  endif()
  if(arg_TEMPLATES)
    cmake_path(ABSOLUTE_PATH arg_TEMPLATES)
    list(APPEND options --templates "${arg_TEMPLATES}")
  endif()

  # The generator leaves unchanged files alone, so their times cannot tell whether it has run.
  # A stamp does, and nothing is recompiled unless its text changed.
  set(stamp "${CMAKE_CURRENT_BINARY_DIR}/${target}.stamp")
  add_custom_command(
    OUTPUT "${stamp}"
    BYPRODUCTS ${arg_OUTPUTS}
    COMMAND "$<TARGET_FILE:cushim::cushim>" generate "${spec}" -o "${arg_OUTPUT_DIR}" ${options}
      --depfile "${stamp}.d"
    COMMAND "${CMAKE_COMMAND}" "-DSTAMP=${stamp}"
      -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CushimStamp.cmake"
    DEPENDS cushim::cushim "$<TARGET_FILE:cushim::cushim>"
    DEPFILE "${stamp}.d"
    COMMENT "Generating ${target} from the spec ${name}"
    VERBATIM)
  add_custom_target(${target} DEPENDS "${stamp}")
endfunction()

function(cushim_generate target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED;STATIC;STRICT;STANDALONE"
    "SPEC;NAME;TEMPLATES;OUTPUT_DIR;DROPIN" "INCLUDE_DIRS;DEFINES")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SPEC)
    message(FATAL_ERROR "cushim_generate(${target}) needs SPEC, and takes SHARED, STATIC, NAME, "
      "STANDALONE, TEMPLATES, OUTPUT_DIR, DROPIN, INCLUDE_DIRS, DEFINES and STRICT. "
      "It was given: ${ARGN}")
  endif()
  if(arg_STANDALONE AND arg_DROPIN)
    message(FATAL_ERROR "cushim_generate(${target}): a drop-in serves programs that include the "
      "library's own header, so DROPIN does not go with STANDALONE.")
  endif()
  _cushim_resolve_spec("${arg_SPEC}" spec name)
  if(arg_NAME)
    set(name "${arg_NAME}")
  endif()
  if(NOT arg_OUTPUT_DIR)
    set(arg_OUTPUT_DIR "${target}.generated")
  endif()
  cmake_path(ABSOLUTE_PATH arg_OUTPUT_DIR BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  if(NOT arg_INCLUDE_DIRS AND CUSHIM_CUDA_INCLUDE_DIR)
    set(arg_INCLUDE_DIRS "${CUSHIM_CUDA_INCLUDE_DIR}")
  endif()
  set(strict "")
  if(arg_STRICT)
    set(strict STRICT)
  endif()

  # The first standalone target of a folder holds the runtime, and later ones link to it.
  cmake_path(NORMAL_PATH arg_OUTPUT_DIR)
  set(runtime_property "CUSHIM_RUNTIME_IN_${arg_OUTPUT_DIR}")
  get_property(runtime GLOBAL PROPERTY "${runtime_property}")
  if(NOT arg_STANDALONE)
    set(runtime cushim::runtime)
    set(rest cushim_${name}_dropin.c cushim_${name}.json)
  elseif(runtime)
    set(rest STANDALONE)
  else()
    set_property(GLOBAL PROPERTY "${runtime_property}" ${target})
    set(runtime "")
    set(rest cushim.h cushim.c STANDALONE)
  endif()
  cushim_generate_files(${target}_generate ${strict} SPEC "${spec}" TEMPLATES "${arg_TEMPLATES}"
    INCLUDE_DIRS ${arg_INCLUDE_DIRS} DEFINES ${arg_DEFINES} OUTPUT_DIR "${arg_OUTPUT_DIR}"
    OUTPUTS cushim_${name}.h cushim_${name}.c ${rest})

  set(type STATIC)
  if(arg_SHARED)
    set(type SHARED)
  endif()
  _cushim_add_shims(${target} ${type} "${name}" "${arg_OUTPUT_DIR}" "${arg_DROPIN}" "${runtime}")
  add_dependencies(${target} ${target}_generate)
  target_compile_definitions(${target} PUBLIC ${arg_DEFINES})
  if(arg_STANDALONE)
    if(runtime)
      add_dependencies(${target}_generate ${runtime}_generate)
    endif()
    return()
  endif()
  foreach(folder IN LISTS arg_INCLUDE_DIRS)
    cmake_path(ABSOLUTE_PATH folder)
    target_include_directories(${target} SYSTEM PUBLIC "$<BUILD_INTERFACE:${folder}>")
  endforeach()
endfunction()

# Options worth some nanoseconds a call. Tuned for a generic x86, gcc clears a shim's structs with
# "rep stos", which takes longer to start than plain stores take to finish.
# Microsoft's compiler has <stdatomic.h> only on request.
function(_cushim_tune target)
  target_compile_options(${target} PRIVATE "$<$<C_COMPILER_ID:MSVC>:/experimental:c11atomics>")
  if(NOT WIN32)
    target_compile_options(${target} PRIVATE
      "$<$<C_COMPILER_ID:GNU,Clang>:-fno-plt;-fno-semantic-interposition>")
  endif()
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    target_compile_options(${target} PRIVATE -mtune=skylake)
  endif()
endfunction()

# Compiles the shims of the spec NAME in FOLDER, and their forwarders if DROPIN names a target.
# A further argument replaces cushim::runtime: another target, or "" for the folder's own cushim.c.
function(_cushim_add_shims target type name folder dropin)
  set(runtime cushim::runtime)
  if(ARGC GREATER 5)
    set(runtime "${ARGV5}")
  endif()
  add_library(${target} ${type} "${folder}/cushim_${name}.c")
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CUSHIM_GENERATED_DIR "${folder}")
  target_compile_features(${target} PUBLIC c_std_11)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  if(runtime)
    target_link_libraries(${target} PUBLIC ${runtime})
  else()
    target_sources(${target} PRIVATE "${folder}/cushim.c")
    if(NOT WIN32)
      find_package(Threads REQUIRED)
      target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    endif()
  endif()
  _cushim_tune(${target})
  # On files this long, gcc spends more time on that warning than on parsing.
  target_compile_options(${target} PRIVATE "$<$<C_COMPILER_ID:GNU>:-Wno-misleading-indentation>")
  if(type STREQUAL "SHARED" AND NOT WIN32)
    # The driver keeps pointers to trampolines, so dlclose must never unmap them.
    target_link_options(${target} PRIVATE "LINKER:-z,nodelete")
  endif()
  if(type STREQUAL "STATIC" AND WIN32)
    target_compile_definitions(${target} PRIVATE CUSHIM_EMBED) # an archive has no exports
  endif()
  if(dropin)
    add_library(${dropin} STATIC "${folder}/cushim_${name}_dropin.c")
    set_target_properties(${dropin} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_link_libraries(${dropin} PUBLIC ${target})
  endif()
endfunction()
