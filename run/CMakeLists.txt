# `cushim run`: the command, which needs only libc, and the library that it puts before the driver.

cushim_cuda_files(run generated)
set(runtime "${PROJECT_SOURCE_DIR}/runtime")

add_library(cushim_run_tables OBJECT tables.c "${generated}/cushim_cuda_run_tables.c")
add_dependencies(cushim_run_tables cushim_cuda_run_files)
target_include_directories(cushim_run_tables PUBLIC . "${runtime}" "${runtime}/include")
set_target_properties(cushim_run_tables PROPERTIES C_VISIBILITY_PRESET hidden)

add_library(cushim_run_placeholder SHARED placeholder.c)
set_target_properties(cushim_run_placeholder PROPERTIES
  OUTPUT_NAME cushim_driver LIBRARY_OUTPUT_DIRECTORY forwarding)

# It has the runtime and the shims to itself, the latter from the objects of their library.
file(GLOB sources CONFIGURE_DEPENDS forwarder/*.c)
add_library(cushim_run_forwarder SHARED ${sources} "${generated}/cushim_cuda_run.c"
  $<TARGET_OBJECTS:cushim_cuda>)
add_dependencies(cushim_run_forwarder cushim_cuda_run_files cushim_cuda)
get_target_property(shims cushim_cuda CUSHIM_GENERATED_DIR)
target_include_directories(cushim_run_forwarder PRIVATE "${shims}")
target_link_libraries(cushim_run_forwarder PRIVATE
  cushim_run_tables cushim_run_placeholder cushim_runtime_static cushim_cuda_headers
  Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(cushim_run_forwarder PRIVATE
  LINKER:--no-as-needed LINKER:-Bsymbolic LINKER:--hash-style=both
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/forwarder/exports.map" LINKER:-z,nodelete
  LINKER:--enable-new-dtags)
set_target_properties(cushim_run_forwarder PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY forwarding
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/forwarder/exports.map")
# Hundreds of functions that only jump: more effort would make them no faster.
set_source_files_properties("${generated}/cushim_cuda_run.c" PROPERTIES COMPILE_OPTIONS
  "-g0;-fno-lto;-fno-sanitize=all;$<$<CONFIG:Release,RelWithDebInfo,MinSizeRel>:-O1;-foptimize-sibling-calls>")

file(GLOB sources CONFIGURE_DEPENDS command/*.c)
add_executable(cushim_run ${sources} "${PROJECT_SOURCE_DIR}/generator/support/suggestion.c")
add_dependencies(cushim_run cushim_run_forwarder)
set_target_properties(cushim_run PROPERTIES OUTPUT_NAME cushim-run)
target_include_directories(cushim_run PRIVATE "${PROJECT_SOURCE_DIR}/generator")
target_link_libraries(cushim_run PRIVATE cushim_run_tables ${CMAKE_DL_LIBS})
file(RELATIVE_PATH libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/cushim")
set_source_files_properties(command/main.c PROPERTIES COMPILE_DEFINITIONS
  "RUN_LIBRARIES=\"${libraries}\"")
if(TARGET cushim_sim)
  add_dependencies(cushim_run cushim_sim)
  if(TARGET cushim_sim_cudart)
    add_dependencies(cushim_run cushim_sim_cudart)
  endif()
endif()
if(NOT CUSHIM_BUILD_GENERATOR)
  file(CREATE_LINK cushim-run "${CMAKE_CURRENT_BINARY_DIR}/cushim" SYMBOLIC)
endif()

if(CUSHIM_INSTALL)
  install(TARGETS cushim_run COMPONENT generator)
  install(TARGETS cushim_run_forwarder cushim_run_placeholder
    DESTINATION "${CMAKE_INSTALL_LIBDIR}/cushim/run" COMPONENT generator)
  if(NOT CUSHIM_BUILD_GENERATOR)
    install(FILES "${CMAKE_CURRENT_BINARY_DIR}/cushim" TYPE BIN COMPONENT generator)
  endif()
endif()
