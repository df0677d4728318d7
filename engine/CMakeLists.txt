add_subdirectory(common)
add_subdirectory(compiler)
add_subdirectory(cpu)
add_subdirectory(cpu_driver)
add_subdirectory(driver)
add_subdirectory(hip)

lockstep_library(engine PUBLIC lockstep_engine_common lockstep_engine_compiler
  PRIVATE lockstep_engine_cpu lockstep_engine_driver lockstep_engine_hip)
