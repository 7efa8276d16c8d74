# A user's project. It fetches cushim if REPOSITORY is set, and otherwise finds an installed one.
cmake_minimum_required(VERSION 3.20)
project(app C)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(cushim GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
  FetchContent_MakeAvailable(cushim)
else()
  find_package(cushim 0.1 REQUIRED COMPONENTS cushim sim)
endif()

add_executable(shims shims.c)
target_link_libraries(shims PRIVATE cushim::cuda)

add_executable(dropin dropin.c)
target_link_libraries(dropin PRIVATE cushim::cuda_dropin)

add_library(ruler MODULE ruler/ruler.c)
cushim_generate(ruler_shims SPEC ruler/spec.json INCLUDE_DIRS ruler TEMPLATES templates)
add_executable(measure measure.c)
target_link_libraries(measure PRIVATE ruler_shims)

enable_testing()
foreach(program IN ITEMS shims dropin measure)
  add_test(NAME ${program} COMMAND ${program})
  set_property(TEST ${program} PROPERTY ENVIRONMENT
    "CUSHIM_CUDA_LIBRARY=$<TARGET_FILE:cushim::sim>" "CUSHIM_RULER_LIBRARY=$<TARGET_FILE:ruler>")
endforeach()
