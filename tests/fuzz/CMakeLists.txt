# Every build replays cases/ and seeded mutations of it. docs/contributing.md says how to fuzz.
option(CUSHIM_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
if(CUSHIM_FUZZ)
  target_compile_options(cushim_generator PRIVATE -fsanitize=fuzzer-no-link)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_custom_target(fuzzers)
endif()

add_library(fuzz_mutate OBJECT mutate.c)
add_library(fuzz_replay OBJECT replay.c)
foreach(library IN ITEMS fuzz_mutate fuzz_replay)
  target_link_libraries(${library} PUBLIC cushim_generator cushim_testing)
  target_include_directories(${library} PRIVATE ../spec)
endforeach()

# The target NAME.c, whose replay tries so many mutants of each case.
function(add_fuzz_target name mutants)
  add_library(fuzz_${name}_target OBJECT ${name}.c)
  target_link_libraries(fuzz_${name}_target PUBLIC cushim_generator cushim_testing)
  cushim_add_test(replay_${name} ${ARGN}
    SOURCES $<TARGET_OBJECTS:fuzz_replay> $<TARGET_OBJECTS:fuzz_mutate>
    LIBRARIES fuzz_${name}_target
    ENVIRONMENT "CASES=${CMAKE_CURRENT_SOURCE_DIR}/cases/${name}" MUTANTS=${mutants})
  if(CUSHIM_FUZZ)
    add_executable(fuzz_${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_${name}_target fuzz_mutate -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
  endif()
endfunction()

foreach(name IN ITEMS spec mustache arguments depfile wrap kernel_name)
  add_fuzz_target(${name} 150)
endforeach()
target_link_options(fuzz_spec_target INTERFACE LINKER:--wrap=file_read,--wrap=path_real)
target_include_directories(fuzz_kernel_name_target PRIVATE ../../runtime ../../runtime/include)

add_fuzz_target(generate 3 ONCE)
target_compile_definitions(fuzz_generate_target PRIVATE "COMPILER=\"${CMAKE_C_COMPILER}\"")

if(TARGET cushim_run_tables)
  foreach(name IN ITEMS run_options run_path run_trace)
    add_fuzz_target(${name} 150)
    target_link_libraries(fuzz_${name}_target PUBLIC cushim_run_tables)
    target_sources(fuzz_${name}_target INTERFACE $<TARGET_OBJECTS:cushim_run_tables>)
  endforeach()
endif()
