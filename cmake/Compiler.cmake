# Language level, warnings and sanitizers, for every target of the project.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Programs then run from a copy of the build tree too, which scripts/gpu-suite relies on.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wpedantic)
if(CUSHIM_WERROR)
  add_compile_options(-Werror)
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
