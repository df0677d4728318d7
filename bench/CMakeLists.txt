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
lockstep_bench(many_kernels corpus_common)
lockstep_bench(writer_speed lockstep_trace PkgConfig::zstd)
lockstep_bench(upscale_frames corpus_common)
target_sources(upscale_frames PRIVATE ../corpora/upscaler/upscaler.cpp ../corpora/upscaler/network.cpp)
lockstep_bench(swept_steps corpus_common)

if(TARGET lockstep_hip_kernels_ptx)
  lockstep_bench(hip_hash_speed corpus_common lockstep_trace)
  add_custom_command(OUTPUT hash_pages.ptx
    COMMAND ${CMAKE_COMMAND} -E copy ${LOCKSTEP_GENERATED}/hip/hash_pages.ptx .
    DEPENDS lockstep_hip_kernels_ptx ${LOCKSTEP_GENERATED}/hip/hash_pages.ptx)
  target_sources(hip_hash_speed PRIVATE hash_pages.ptx)
endif()

# It needs libcuda.so.1, which must come from the library path and never from the folder of the stub.
add_library(no_hash_kernel MODULE no_hash_kernel.cpp)
target_link_libraries(no_hash_kernel PRIVATE lockstep_options ${CMAKE_DL_LIBS} -Wl,--no-as-needed corpus_link_stub)
set_target_properties(no_hash_kernel PROPERTIES SKIP_BUILD_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
add_dependencies(lockstep_benchmarks no_hash_kernel)
