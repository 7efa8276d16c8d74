# pip builds the package: see setup.py. This target only gives its C a place in
# compile_commands.json, and the project's warnings.

find_package(Python3 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND OR CMAKE_CROSSCOMPILING)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.c)
add_library(cushim_python_objects OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(cushim_python_objects PRIVATE native
  "${PROJECT_SOURCE_DIR}/runtime/include")
target_link_libraries(cushim_python_objects PRIVATE Python3::Module)
