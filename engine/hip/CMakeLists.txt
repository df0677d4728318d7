lockstep_library(engine_hip PUBLIC lockstep_engine_common PRIVATE lockstep_engine_compiler lockstep_image lockstep_module)

set(folder ${LOCKSTEP_GENERATED}/hip)
add_custom_command(OUTPUT ${folder}/page_kernels.inc ${folder}/page_kernels.hip
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/embed_kernels.py ${folder}
  DEPENDS embed_kernels.py page_kernels.hip ${PROJECT_SOURCE_DIR}/cuda/fingerprint/page_kernels.py)
add_custom_target(lockstep_hip_kernels DEPENDS ${folder}/page_kernels.inc)
add_dependencies(lockstep_engine_hip lockstep_hip_kernels)

# The same source as CUDA: the twin that the tests' mock runs, and what the benchmark times.
if(NVCC)
  add_custom_command(OUTPUT ${folder}/hash_pages.ptx
    COMMAND ${NVCC} -x cu -std=c++17 -ptx -arch=compute_80 -o ${folder}/hash_pages.ptx ${folder}/page_kernels.hip
    DEPENDS ${folder}/page_kernels.hip)
  add_custom_target(lockstep_hip_kernels_ptx DEPENDS ${folder}/hash_pages.ptx)
  add_dependencies(lockstep_hip_kernels_ptx lockstep_hip_kernels)
endif()
