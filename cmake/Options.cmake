# Everything a user can set. docs/building.md has the same list.

# Meson runs CMake on each subproject alone, and then builds the targets itself.
set(CUSHIM_IN_MESON "${MESON_PS_LOADED}")
set(CUSHIM_IS_TOP_LEVEL OFF)
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CUSHIM_IN_MESON)
  set(CUSHIM_IS_TOP_LEVEL ON)
endif()

set(CUSHIM_GENERATOR "" CACHE FILEPATH "An already built cushim to generate with")
if(CUSHIM_GENERATOR OR CMAKE_CROSSCOMPILING OR CUSHIM_IN_MESON OR WIN32)
  set(generator_default OFF)
else()
  set(generator_default ON)
endif()
option(CUSHIM_BUILD_GENERATOR "Build the generator; needs libclang and Jansson" ${generator_default})
# The simulator is GNU C, and the examples use pthreads.
set(simulator_default ON)
set(examples_default ${CUSHIM_IS_TOP_LEVEL})
if(MSVC)
  set(simulator_default OFF)
  set(examples_default OFF)
endif()
option(CUSHIM_BUILD_SIMULATOR "Build the simulated driver; the tests need it" ${simulator_default})
option(CUSHIM_BUILD_EXAMPLES "Build the examples" ${examples_default})
include(CMakeDependentOption)
cmake_dependent_option(CUSHIM_BUILD_RUN "Build `cushim run`; Linux only" ${CUSHIM_IS_TOP_LEVEL}
  "CMAKE_SYSTEM_NAME STREQUAL Linux" OFF)
option(CUSHIM_INSTALL "Add cushim's install rules" ${CUSHIM_IS_TOP_LEVEL})
option(CUSHIM_WERROR "Treat warnings as errors" OFF)
set(CUSHIM_LIBRARIES "" CACHE STRING "More bundled specs to build shims for, such as nvrtc;cublas")
set(CUSHIM_INCLUDE_DIRS "" CACHE STRING "Folders with their headers, if not beside cuda.h")
set(CUSHIM_SANITIZE "" CACHE STRING "address (with UBSan), thread, or empty")
set_property(CACHE CUSHIM_SANITIZE PROPERTY STRINGS "" address thread)

# A parent project's BUILD_TESTING and build type are about that project, not about cushim.
set(CUSHIM_TESTS OFF)
if(CUSHIM_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests; needs Check" ${CUSHIM_BUILD_SIMULATOR})
  set(CUSHIM_TESTS ${BUILD_TESTING})
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  # lib, not the distribution's lib64 or multiarch folder, unless a packager asks otherwise.
  # Declaring a PATH that was given without a type would resolve it against the working folder.
  if(NOT DEFINED CMAKE_INSTALL_LIBDIR)
    set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Libraries, relative to the prefix")
  endif()
endif()
include(GNUInstallDirs)

if(CUSHIM_GENERATOR AND CUSHIM_BUILD_GENERATOR)
  message(FATAL_ERROR "CUSHIM_GENERATOR names a built generator, so set CUSHIM_BUILD_GENERATOR=OFF.")
endif()
if(CUSHIM_IN_MESON AND (CUSHIM_BUILD_GENERATOR OR CUSHIM_GENERATOR))
  message(FATAL_ERROR "Meson cannot translate the commands that run the generator. Leave "
    "CUSHIM_BUILD_GENERATOR and CUSHIM_GENERATOR unset: the committed shims fit every cuda.h.")
endif()
if(CUSHIM_TESTS AND NOT CUSHIM_BUILD_SIMULATOR)
  message(FATAL_ERROR "The tests run on the simulator, so CUSHIM_BUILD_SIMULATOR=OFF needs "
    "BUILD_TESTING=OFF.")
endif()
