lockstep_library(capture FOLDERS auditor recorder PUBLIC lockstep_trace PRIVATE lockstep_module lockstep_cuda_calls)
target_compile_definitions(lockstep_capture PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")

add_subdirectory(interposer)
add_subdirectory(auditor)
