# The tests run the real program, as users do. scratch.h says what they need.
set(environment
  "CUSHIM=$<TARGET_FILE:cushim>"
  "CASES=${CMAKE_CURRENT_SOURCE_DIR}/cases"
  "PROJECT=${PROJECT_SOURCE_DIR}"
  "CC=${CMAKE_C_COMPILER}"
  "CUDA_INCLUDE=${CUSHIM_CUDA_INCLUDE_DIR}")

add_library(cushim_scratch OBJECT scratch.c)
target_link_libraries(cushim_scratch PUBLIC cushim_generator cushim_testing)

foreach(name golden newer_header discovery output depfile temporary options toolkit support wrap model_schema)
  cushim_add_test(generator_${name} SOURCES ${name}.c LIBRARIES cushim_scratch
    ENVIRONMENT ${environment})
  add_dependencies(test_generator_${name} cushim)
endforeach()
target_link_options(test_generator_temporary PRIVATE LINKER:--wrap=rename,--wrap=flock)
