# Every build replays cases/ and seeded mutations of it. To fuzz:
#   CC=clang cmake -B build/fuzz -DCUSHIM_FUZZ=ON -DCUSHIM_SANITIZE=address
#   cmake --build build/fuzz --target fuzz_spec fuzz_mustache
#   mkdir corpus && build/fuzz/tests/fuzz/fuzz_spec -max_total_time=300 corpus tests/fuzz/cases/spec
# A finding becomes a test when its file is put in cases/.
option(CUSHIM_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
if(CUSHIM_FUZZ)
  target_compile_options(cushim_generator PRIVATE -fsanitize=fuzzer-no-link)
endif()

foreach(name spec mustache)
  add_library(fuzz_${name}_target OBJECT ${name}.c)
  target_link_libraries(fuzz_${name}_target PUBLIC cushim_generator cushim_testing)
  cushim_add_test(replay_${name}
    SOURCES replay.c
    LIBRARIES fuzz_${name}_target
    ENVIRONMENT "CASES=${CMAKE_CURRENT_SOURCE_DIR}/cases/${name}")
  target_include_directories(test_replay_${name} PRIVATE ../spec)
  if(CUSHIM_FUZZ)
    add_executable(fuzz_${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_${name}_target -fsanitize=fuzzer)
  endif()
endforeach()
target_link_options(fuzz_spec_target INTERFACE LINKER:--wrap=file_read,--wrap=path_real)
