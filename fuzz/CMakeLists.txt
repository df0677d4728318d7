# With LOCKSTEP_FUZZ each harness is a fuzzer. In any other build it is a test that runs its seeds.

add_library(lockstep_fuzz OBJECT harness.cpp $<IF:$<BOOL:${LOCKSTEP_FUZZ}>,libfuzzer_main.cpp,plain_main.cpp>)
target_link_libraries(lockstep_fuzz PUBLIC lockstep_base)
target_compile_definitions(lockstep_fuzz PRIVATE LOCKSTEP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# lockstep_fuzzer(NAME libs...): NAME_fuzzer.cpp.
function(lockstep_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE lockstep_fuzz ${ARGN})
  set_target_properties(${name}_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  if(LOCKSTEP_FUZZ)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    target_compile_options(${name}_fuzzer PRIVATE -O0)
    add_test(NAME fuzz_${name} COMMAND ${name}_fuzzer)
  endif()
endfunction()

lockstep_fuzzer(baseline lockstep_gate)
lockstep_fuzzer(code_object lockstep_module)
lockstep_fuzzer(dump lockstep_replay)
lockstep_fuzzer(fatbin lockstep_module)
lockstep_fuzzer(image lockstep_image_file)
lockstep_fuzzer(manifest lockstep_replay)
lockstep_fuzzer(policy lockstep_compare)
lockstep_fuzzer(ptx lockstep_engine_cpu lockstep_module)
lockstep_fuzzer(shard lockstep_gate lockstep_report)
lockstep_fuzzer(suite lockstep_gate)
