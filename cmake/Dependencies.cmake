# Finds what the chosen parts need, and wraps each in an interface target.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
if(MINGW AND CUSHIM_IS_TOP_LEVEL)
  # On Windows only tests and examples use pthreads. This spares them a DLL of the compiler's.
  set_property(TARGET Threads::Threads APPEND PROPERTY INTERFACE_LINK_OPTIONS -static)
endif()

# Stops with the remedy unless every variable after PACKAGE was found.
function(cushim_require what package alternative)
  foreach(variable IN LISTS ARGN)
    if(NOT ${variable})
      message(FATAL_ERROR "${what} was not found. Install it (Debian and Ubuntu: ${package}), "
        "set ${variable}, or configure with ${alternative}.")
    endif()
  endforeach()
endfunction()

# Sets OUT to the CUDA_VERSION that a header defines.
function(cushim_header_version header out)
  file(STRINGS "${header}" line REGEX "^#define CUDA_VERSION " LIMIT_COUNT 1)
  string(REGEX MATCH "[0-9]+" version "${line}")
  set(${out} ${version} PARENT_SCOPE)
endfunction()

include("${CMAKE_CURRENT_LIST_DIR}/CushimCudaHeaders.cmake")
if(NOT EXISTS "${CUSHIM_CUDA_INCLUDE_DIR}/cuda.h")
  message(FATAL_ERROR "cuda.h was not found (CUSHIM_CUDA_INCLUDE_DIR is "
    "'${CUSHIM_CUDA_INCLUDE_DIR}'). Set that variable to its folder. Without a toolkit, "
    "scripts/cuda-headers fetches the headers and prints their folder.")
endif()
set(CUSHIM_CUDA_INCLUDE_DIR "${CUSHIM_CUDA_INCLUDE_DIR}" CACHE PATH "The folder that holds cuda.h")
cushim_header_version("${CUSHIM_CUDA_INCLUDE_DIR}/cuda.h" CUSHIM_CUDA_VERSION)
message(STATUS "cuda.h: version ${CUSHIM_CUDA_VERSION} in ${CUSHIM_CUDA_INCLUDE_DIR}")
add_library(cushim_cuda_headers INTERFACE)
target_include_directories(cushim_cuda_headers SYSTEM INTERFACE
  "$<BUILD_INTERFACE:${CUSHIM_CUDA_INCLUDE_DIR}>")

if(CUSHIM_BUILD_GENERATOR)
  find_path(CUSHIM_JANSSON_INCLUDE_DIR jansson.h)
  find_library(CUSHIM_JANSSON_LIBRARY jansson)
  cushim_require(Jansson libjansson-dev -DCUSHIM_BUILD_GENERATOR=OFF
    CUSHIM_JANSSON_INCLUDE_DIR CUSHIM_JANSSON_LIBRARY)
  add_library(cushim_jansson INTERFACE)
  target_include_directories(cushim_jansson SYSTEM INTERFACE "${CUSHIM_JANSSON_INCLUDE_DIR}")
  target_link_libraries(cushim_jansson INTERFACE "${CUSHIM_JANSSON_LIBRARY}")

  # Distributions keep each LLVM in a prefix of its own: take the newest, and its own library.
  file(GLOB llvm_prefixes /usr/lib/llvm-* /usr/lib/llvm[0-9]* /usr/lib64/llvm[0-9]*)
  list(SORT llvm_prefixes COMPARE NATURAL ORDER DESCENDING)
  find_path(CUSHIM_LIBCLANG_INCLUDE_DIR clang-c/Index.h PATHS ${llvm_prefixes} PATH_SUFFIXES include)
  cmake_path(GET CUSHIM_LIBCLANG_INCLUDE_DIR PARENT_PATH llvm_prefix)
  find_library(CUSHIM_LIBCLANG_LIBRARY clang HINTS "${llvm_prefix}/lib" "${llvm_prefix}/lib64")
  cushim_require(libclang libclang-dev -DCUSHIM_BUILD_GENERATOR=OFF
    CUSHIM_LIBCLANG_INCLUDE_DIR CUSHIM_LIBCLANG_LIBRARY)
  add_library(cushim_libclang INTERFACE)
  target_include_directories(cushim_libclang SYSTEM INTERFACE "${CUSHIM_LIBCLANG_INCLUDE_DIR}")
  target_link_libraries(cushim_libclang INTERFACE "${CUSHIM_LIBCLANG_LIBRARY}")
elseif(CUSHIM_GENERATOR)
  if(NOT EXISTS "${CUSHIM_GENERATOR}")
    message(FATAL_ERROR "CUSHIM_GENERATOR is '${CUSHIM_GENERATOR}', which does not exist.")
  endif()
  add_executable(cushim::cushim IMPORTED GLOBAL)
  set_target_properties(cushim::cushim PROPERTIES IMPORTED_LOCATION "${CUSHIM_GENERATOR}")
endif()

if(CUSHIM_TESTS AND NOT WIN32)
  # Static where possible, so that the test programs run on a GPU machine that lacks Check.
  find_path(CUSHIM_CHECK_INCLUDE_DIR check.h)
  find_library(CUSHIM_CHECK_LIBRARY NAMES libcheck_pic.a libcheck.a check)
  find_library(CUSHIM_SUBUNIT_LIBRARY NAMES libsubunit.a subunit)
  cushim_require(Check check -DBUILD_TESTING=OFF CUSHIM_CHECK_INCLUDE_DIR CUSHIM_CHECK_LIBRARY)
  add_library(cushim_check INTERFACE)
  target_include_directories(cushim_check SYSTEM INTERFACE "${CUSHIM_CHECK_INCLUDE_DIR}")
  target_link_libraries(cushim_check INTERFACE "${CUSHIM_CHECK_LIBRARY}"
    "$<$<BOOL:${CUSHIM_SUBUNIT_LIBRARY}>:${CUSHIM_SUBUNIT_LIBRARY}>" Threads::Threads m rt)
endif()
