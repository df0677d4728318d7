add_library(hip_mock_core OBJECT device.cpp memory_calls.cpp module_calls.cpp)
target_link_libraries(hip_mock_core PUBLIC lockstep_engine_cpu lockstep_image lockstep_module)
target_compile_definitions(hip_mock_core PRIVATE LOCKSTEP_ENGINE_TWINS="${LOCKSTEP_GENERATED}/hip")
if(TARGET lockstep_hip_kernels_ptx)
  add_dependencies(hip_mock_core lockstep_hip_kernels_ptx)
endif()

# As tests/engine/hip/rocmN/libamdhip64.so.N or amdhip64_N.dll.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
foreach(major 6 7)
  add_library(hip_mock_${major} SHARED rocm${major}.cpp)
  target_link_libraries(hip_mock_${major} PRIVATE hip_mock_core)
  target_link_options(hip_mock_${major} PRIVATE "LINKER:--version-script=${exports}")
  lockstep_self_contained(hip_mock_${major})
  set_target_properties(hip_mock_${major} PROPERTIES LINK_DEPENDS ${exports})
  lockstep_name_library(hip_mock_${major} ${PROJECT_BINARY_DIR}/tests/engine/hip/rocm${major}
    amdhip64 ${major} amdhip64_${major})
endforeach()
