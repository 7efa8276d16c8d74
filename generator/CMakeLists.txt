get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}" DIRECTORY)

# Writes NAME.c, which holds the files that match the patterns.
function(_cushim_embed name)
  list(TRANSFORM ARGN PREPEND "${root}/" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${root}" ${patterns})
  list(FILTER files EXCLUDE REGEX "/\\.|~$")
  list(SORT files)
  list(TRANSFORM files PREPEND "${root}/" OUTPUT_VARIABLE paths)
  add_custom_command(OUTPUT ${name}.c
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${root}" "-DFILES=${files}" -DNAME=${name} -DOUTPUT=${name}.c
      -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
    DEPENDS embed.cmake ${paths}
    COMMENT "Writing ${name}.c"
    VERBATIM)
endfunction()
_cushim_embed(embedded_files templates/* specs/* generated/runtime/*)
_cushim_embed(embedded_runtime runtime/*.c runtime/*.h)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*.c)
list(REMOVE_ITEM sources cli/main.c)

add_library(cushim_generator STATIC ${sources} embedded_files.c embedded_runtime.c)
target_include_directories(cushim_generator PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(cushim_generator
  PUBLIC cushim_jansson
  PRIVATE cushim_libclang Threads::Threads ${CMAKE_DL_LIBS})

add_executable(cushim cli/main.c)
target_compile_definitions(cushim PRIVATE "CUSHIM_VERSION=\"${PROJECT_VERSION}\"")
target_link_libraries(cushim PRIVATE cushim_generator)
