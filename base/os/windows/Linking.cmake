# What every program and DLL that uses lockstep_base needs from MinGW's linker.

set(math ${CMAKE_CURRENT_BINARY_DIR}/libmath.a)
add_custom_command(OUTPUT ${math}
  COMMAND ${CMAKE_DLLTOOL} -d ${CMAKE_CURRENT_LIST_DIR}/math.def -l ${math}
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/math.def)
target_sources(lockstep_base PRIVATE ${math})
target_link_libraries(lockstep_base PUBLIC ${math} synchronization)
target_link_options(lockstep_base INTERFACE LINKER:--undefined=_wopendir,--undefined=__cxa_thread_atexit)

# A program gets the manifest, and as much stack as on Linux.
enable_language(RC)
target_sources(lockstep_base INTERFACE
  $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:${CMAKE_CURRENT_LIST_DIR}/lockstep.rc>)
target_link_options(lockstep_base INTERFACE LINKER:--stack,8388608)
