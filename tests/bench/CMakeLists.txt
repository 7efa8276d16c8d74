# Benchmarks are built with the tests, so that they keep compiling, and run by scripts/bench.
if(CUSHIM_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

add_library(bench_null_driver SHARED null_driver.c)
target_link_libraries(bench_null_driver PRIVATE cushim_cuda_headers)

add_library(bench_harness STATIC bench.c)
target_link_libraries(bench_harness PUBLIC cushim_cuda Threads::Threads)

add_executable(bench_closures closures.c)
target_link_libraries(bench_closures PRIVATE bench_harness bench_null_driver)
add_custom_target(benchmarks DEPENDS bench_closures)

# The simulator only lends its symbols here: the program takes the loader's libcuda.so.1.
if(TARGET cushim_sim)
  add_executable(bench_driver driver.c)
  target_link_libraries(bench_driver PRIVATE bench_harness cushim_sim)
  set_target_properties(bench_driver PROPERTIES BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN/../../generated;$ORIGIN/../../runtime")
  add_dependencies(benchmarks bench_driver)
endif()

# It has green contexts and notifications among its subjects.
if(TARGET cushim_sim AND CUSHIM_CUDA_VERSION GREATER_EQUAL 12050)
  file(GLOB growth_sources CONFIGURE_DEPENDS growth/*.c)
  add_executable(bench_growth ${growth_sources})
  target_link_libraries(bench_growth PRIVATE bench_harness cushim_sim)
  add_dependencies(benchmarks bench_growth)
endif()

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  add_executable(bench_map map.c locked_map.cpp)
  target_link_libraries(bench_map PRIVATE bench_harness bench_null_driver)
  add_dependencies(benchmarks bench_map)
endif()
