add_custom_target(lockstep_benchmarks)

# lockstep_bench(NAME libs...): NAME.cpp, as build/bench/NAME.
function(lockstep_bench name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  add_dependencies(lockstep_benchmarks ${name})
endfunction()

lockstep_bench(compare_speed lockstep_compare)
lockstep_bench(cpu_speed lockstep_engine_cpu)
lockstep_bench(empty_launches corpus_common)
lockstep_bench(long_run corpus_common lockstep_trace)
lockstep_bench(writer_speed lockstep_trace PkgConfig::zstd)
lockstep_bench(upscale_frames corpus_common)
target_sources(upscale_frames PRIVATE ../corpora/upscaler/upscaler.cpp ../corpora/upscaler/network.cpp)
lockstep_bench(swept_steps corpus_common)
