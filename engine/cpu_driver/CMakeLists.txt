# The cpu engine behind the CUDA driver API, as lib/lockstep/cpu/libcuda.so.1 or nvcuda.dll.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(lockstep_cpu_driver SHARED ${sources})
target_link_libraries(lockstep_cpu_driver PRIVATE lockstep_engine_cpu lockstep_cuda lockstep_module ${CMAKE_DL_LIBS})

# The names for cuGetErrorName are those of the enumerators of CUresult.
set(abi ${PROJECT_SOURCE_DIR}/cuda/abi.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${abi})
file(STRINGS ${abi} results REGEX "^  CUDA_(SUCCESS|ERROR_)")
string(REGEX REPLACE " *([A-Z_0-9]+) = [0-9]+,;?" "LOCKSTEP_NAME(\\1)\n" results "${results}")
file(CONFIGURE OUTPUT ${LOCKSTEP_GENERATED}/cuda/result_names.inc CONTENT "${results}")

# -Bsymbolic keeps a call from one export to another out of the interposer, which has the same names.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(lockstep_cpu_driver PRIVATE "LINKER:-Bsymbolic,--version-script=${exports}")
lockstep_self_contained(lockstep_cpu_driver)
set_target_properties(lockstep_cpu_driver PROPERTIES LINK_DEPENDS ${exports})
lockstep_name_library(lockstep_cpu_driver ${PROJECT_BINARY_DIR}/lib/lockstep/cpu cuda 1 nvcuda)
