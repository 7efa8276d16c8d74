# These use cushim from outside the tree.
function(add_consumer name script)
  cushim_add_test(consumer_${name} ONCE COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN}
    ENVIRONMENT "SOURCE=${PROJECT_SOURCE_DIR}" "BUILD=${PROJECT_BINARY_DIR}"
      "CUDA_INCLUDE=${CUSHIM_CUDA_INCLUDE_DIR}" "VERSION=${PROJECT_VERSION}"
      "CC=${CMAKE_C_COMPILER}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endfunction()

if(CUSHIM_TEST_DRIVE AND CUSHIM_INSTALL AND CUSHIM_GENERATOR)
  add_consumer(windows windows.sh "${CMAKE_TOOLCHAIN_FILE}")
  set_property(TEST consumer_windows APPEND PROPERTY ENVIRONMENT
    "CUSHIM=${CUSHIM_GENERATOR}" "OBJDUMP=${CMAKE_OBJDUMP}")
endif()

# The others use the plain compiler of this machine.
if(NOT TARGET cushim OR NOT CUSHIM_INSTALL OR CUSHIM_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

add_consumer(installed_files installed-files.sh)
add_consumer(split split.sh)
add_consumer(pkg_config pkg-config.sh)
add_consumer(cpack cpack.sh)
add_consumer(fetch_content fetch-content.sh SLOW)
add_consumer(find_package_make find-package.sh "Unix Makefiles")
add_consumer(find_package_ninja find-package.sh Ninja)

# The project's warnings and clang-tidy reach the app's sources only through a target here.
cushim_generate(consumer_ruler_shims SPEC app/ruler/spec.json INCLUDE_DIRS app/ruler)
add_library(consumer_sources OBJECT app/shims.c app/dropin.c app/measure.c app/ruler/ruler.c)
target_link_libraries(consumer_sources PRIVATE cushim_cuda consumer_ruler_shims)
