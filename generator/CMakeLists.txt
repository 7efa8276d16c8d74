get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}" DIRECTORY)

file(GLOB_RECURSE bundled CONFIGURE_DEPENDS RELATIVE "${root}"
  "${root}/templates/*" "${root}/specs/*")
list(FILTER bundled EXCLUDE REGEX "/\\.|~$")
list(TRANSFORM bundled PREPEND "${root}/" OUTPUT_VARIABLE bundled_paths)
add_custom_command(OUTPUT embedded_files.c
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${root}" "-DFILES=${bundled}" -DOUTPUT=embedded_files.c
    -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS embed.cmake ${bundled_paths}
  COMMENT "Embedding templates and specs"
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*.c)
list(REMOVE_ITEM sources cli/main.c)

add_library(cushim_generator STATIC ${sources} embedded_files.c)
target_include_directories(cushim_generator PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(cushim_generator
  PUBLIC cushim_jansson
  PRIVATE cushim_libclang Threads::Threads ${CMAKE_DL_LIBS})

add_executable(cushim cli/main.c)
target_compile_definitions(cushim PRIVATE "CUSHIM_VERSION=\"${PROJECT_VERSION}\"")
target_link_libraries(cushim PRIVATE cushim_generator)
