lockstep_library(engine_cpu FOLDERS instructions observe perturb textures PUBLIC lockstep_engine_common PRIVATE lockstep_image lockstep_module)

# Neither changes a result. They let loops over lanes that compare floats or take roots vectorise.
target_compile_options(lockstep_engine_cpu PRIVATE -fno-trapping-math -fno-math-errno)
