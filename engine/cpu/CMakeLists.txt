lockstep_library(engine_cpu PUBLIC lockstep_engine_common PRIVATE lockstep_image lockstep_module)

file(GLOB instruction_sources CONFIGURE_DEPENDS instructions/*.cpp)
target_sources(lockstep_engine_cpu PRIVATE ${instruction_sources})
# Neither changes a result. They let loops over lanes that compare floats or take roots vectorise.
target_compile_options(lockstep_engine_cpu PRIVATE -fno-trapping-math -fno-math-errno)
