# The interposer holds this library too. Of lockstep_trace it uses only page.h and event.h, which need no zstd.
lockstep_library(cuda FOLDERS fingerprint PUBLIC lockstep_base lockstep_image lockstep_trace lockstep_cuda_calls)

set(kernels ${LOCKSTEP_GENERATED}/cuda/page_kernels.inc)
add_custom_command(OUTPUT ${kernels}
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/fingerprint/page_kernels.py ${kernels}
  DEPENDS fingerprint/page_kernels.py)
target_sources(lockstep_cuda PRIVATE ${kernels})
add_custom_target(lockstep_page_kernels DEPENDS ${kernels})
add_dependencies(lockstep_cuda lockstep_page_kernels)
