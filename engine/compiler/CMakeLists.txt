lockstep_library(engine_compiler PUBLIC lockstep_base PRIVATE lockstep_module)

file(GLOB headers CONFIGURE_DEPENDS device/*.h)
set(embedded ${LOCKSTEP_GENERATED}/compiler/device_headers.inc)
add_custom_command(OUTPUT ${embedded}
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/embed_headers.py ${embedded} ${headers}
  DEPENDS embed_headers.py ${headers})
add_custom_target(lockstep_device_headers DEPENDS ${embedded})
add_dependencies(lockstep_engine_compiler lockstep_device_headers)
