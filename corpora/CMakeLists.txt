# The sample programs, as build/corpora/NAME; the target lockstep_corpora builds them all. Without nvcc
# there are no fatbins and no `runtime`, and the other programs take their kernels from --module.

set(folder ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${folder})
# The driver must come from the library path, never from the folder of the stub.
set(CMAKE_SKIP_BUILD_RPATH ON)
include(Engines.cmake)
# The programs are only there to be recorded.
if(WIN32)
  return()
endif()
add_custom_target(lockstep_corpora ALL)

add_library(corpus_common STATIC common/gpu.cpp common/program.cpp)
target_link_libraries(corpus_common PUBLIC lockstep_cuda_calls ${CMAKE_DL_LIBS})
target_include_directories(corpus_common SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

add_library(corpus_link_stub SHARED common/link_stub.cpp)
target_link_libraries(corpus_link_stub PRIVATE lockstep_cuda_calls)
set_target_properties(corpus_link_stub PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${folder}/link-stub)

foreach(name buffers denoiser pointers surfaces upscaler)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(corpus_${name} ${sources})
  target_link_libraries(corpus_${name} PRIVATE corpus_common)
  set_target_properties(corpus_${name} PROPERTIES OUTPUT_NAME ${name})
  add_dependencies(lockstep_corpora corpus_${name})
endforeach()
# Its references are weak, which would not count as a need.
target_link_libraries(corpus_pointers PRIVATE -Wl,--no-as-needed corpus_link_stub)
configure_file(surfaces/surfaces.ptx surfaces.ptx COPYONLY)

# corpus_nvcc(OUTPUT SOURCE flags...): sm_89 PTX, in an LZ4-compressed fatbin. Nothing is fused, so the
# PTX alone decides every bit of the results.
function(corpus_nvcc output source)
  string(MAKE_C_IDENTIFIER corpus_${output} target)
  add_custom_command(OUTPUT ${folder}/${output}
    COMMAND ${NVCC} -std=c++20 -I${PROJECT_SOURCE_DIR} -fmad=false -gencode arch=compute_89,code=compute_89
            --compress-mode=speed -Xfatbin -compress-all ${ARGN} -MD -MF ${folder}/${output}.d
            -o ${folder}/${output} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
    DEPENDS ${source}
    DEPFILE ${folder}/${output}.d)
  add_custom_target(${target} DEPENDS ${folder}/${output})
  add_dependencies(lockstep_corpora ${target})
endfunction()

if(NVCC)
  execute_process(COMMAND ${NVCC} --help OUTPUT_VARIABLE nvcc_help)
endif()
# An older nvcc counts as none.
if(nvcc_help MATCHES "--compress-mode")
  corpus_nvcc(buffers.fatbin buffers/kernels.cu -fatbin)
  corpus_nvcc(upscaler.fatbin upscaler/kernels.cu -fatbin)
  corpus_nvcc(pointers.fatbin pointers/kernels.cu -fatbin)
  corpus_nvcc(denoiser.fatbin denoiser/kernels.cu -fatbin)
  corpus_nvcc(runtime runtime/main.cu -cudart static -gencode arch=compute_90,code=sm_90)
  # For tests/hardware only. Linking leaves the second no PTX.
  corpus_nvcc(float_atomics ../tests/hardware/float_atomics.cu -cudart static)
  corpus_nvcc(function_pointers ../tests/hardware/function_pointers.cu -rdc=true
              -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90
              -gencode arch=compute_100,code=sm_100 -gencode arch=compute_120,code=sm_120)
else()
  message(STATUS "No nvcc with --compress-mode: the corpus kernels are not compiled")
endif()
