add_library(hip_stand_in_core OBJECT device.cpp memory_calls.cpp module_calls.cpp)
target_link_libraries(hip_stand_in_core PUBLIC lockstep_engine_cpu lockstep_image lockstep_module)
target_compile_definitions(hip_stand_in_core PRIVATE LOCKSTEP_ENGINE_TWINS="${LOCKSTEP_GENERATED}/hip")
if(TARGET lockstep_hip_kernels_ptx)
  add_dependencies(hip_stand_in_core lockstep_hip_kernels_ptx)
endif()

# As tests/hip/rocmN/libamdhip64.so.N.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
foreach(major 6 7)
  add_library(hip_stand_in_${major} SHARED rocm${major}.cpp)
  target_link_libraries(hip_stand_in_${major} PRIVATE hip_stand_in_core)
  target_link_options(hip_stand_in_${major} PRIVATE "LINKER:--version-script=${exports}")
  lockstep_self_contained(hip_stand_in_${major})
  set_target_properties(hip_stand_in_${major} PROPERTIES
    OUTPUT_NAME amdhip64
    SOVERSION ${major}
    LINK_DEPENDS ${exports}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/hip/rocm${major})
endforeach()
