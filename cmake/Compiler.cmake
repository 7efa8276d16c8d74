# Language level, warnings and sanitizers, for every target of the project.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Programs then run from a copy of the build tree too, which scripts/gpu-suite relies on.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

if(NOT WIN32)
  add_compile_definitions(_GNU_SOURCE)
elseif(CUSHIM_IS_TOP_LEVEL)
  # Windows has no RPATH: a program finds the DLLs that lie beside it.
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endif()

if(MSVC)
  add_compile_options(/W3 /utf-8 $<$<BOOL:${CUSHIM_WERROR}>:/WX>)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
else()
  add_compile_options(-Wall -Wextra -Wpedantic $<$<BOOL:${CUSHIM_WERROR}>:-Werror>)
endif()

if(CUSHIM_SANITIZE STREQUAL "address")
  set(CUSHIM_SANITIZER_FLAGS -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(CUSHIM_SANITIZE STREQUAL "thread")
  set(CUSHIM_SANITIZER_FLAGS -fsanitize=thread)
elseif(CUSHIM_SANITIZE)
  message(FATAL_ERROR "CUSHIM_SANITIZE is '${CUSHIM_SANITIZE}'; it must be address, thread or empty.")
endif()
if(CUSHIM_SANITIZE)
  add_compile_options(${CUSHIM_SANITIZER_FLAGS} -fno-omit-frame-pointer)
  add_link_options(${CUSHIM_SANITIZER_FLAGS})
endif()
