cmake_minimum_required(VERSION 3.20...3.28)

include(cmake/Version.cmake)
project(cushim VERSION ${CUSHIM_VERSION} LANGUAGES C
  DESCRIPTION "Thread-safe shims for CUDA language bindings")

include(cmake/Options.cmake)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/CushimGenerate.cmake)
include(cmake/Libraries.cmake)

if(CUSHIM_TESTS)
  enable_testing()
  include(cmake/Testing.cmake)
endif()

add_subdirectory(runtime)
cushim_publish(cushim_runtime cushim_runtime_static cushim_cuda_headers)
cushim_versioned_library(cushim_runtime)

if(CUSHIM_BUILD_GENERATOR)
  add_subdirectory(generator)
  add_executable(cushim::cushim ALIAS cushim)
endif()

add_subdirectory(generated)
add_subdirectory(simulator)
if(CUSHIM_BUILD_SIMULATOR)
  cushim_publish(cushim_sim)
endif()

if(CUSHIM_BUILD_EXAMPLES OR CUSHIM_TESTS)
  add_subdirectory(examples)
endif()
if(CUSHIM_TESTS)
  if(NOT WIN32)
    add_subdirectory(bindings/python)
  endif()
  add_subdirectory(tests)
endif()
if(CUSHIM_INSTALL)
  include(cmake/Install.cmake)
endif()
