if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_library(lockstep_capture STATIC elsewhere/record.cpp)
  target_link_libraries(lockstep_capture PUBLIC lockstep_trace)
  return()
endif()

lockstep_library(capture FOLDERS auditor recorder PUBLIC lockstep_trace PRIVATE lockstep_module lockstep_cuda_calls)
target_compile_definitions(lockstep_capture PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")

add_subdirectory(interposer)
add_subdirectory(auditor)
