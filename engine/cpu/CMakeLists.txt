lockstep_library(engine_cpu PUBLIC lockstep_engine_common PRIVATE lockstep_image lockstep_module)

file(GLOB instruction_sources CONFIGURE_DEPENDS instructions/*.cpp)
target_sources(lockstep_engine_cpu PRIVATE ${instruction_sources})
# Neither changes a result. They let loops over lanes that compare floats or take roots vectorise.
target_compile_options(lockstep_engine_cpu PRIVATE -fno-trapping-math -fno-math-errno)
# Otherwise GCC copies lanes in halves of a vector register, and the next operation stalls on reading them whole.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(lockstep_engine_cpu PRIVATE -mprefer-vector-width=256)
endif()
