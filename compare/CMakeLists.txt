lockstep_library(compare PUBLIC lockstep_trace)

# The metrics' inner loops are plain C++ that the compiler must vectorise. None of these flags changes a result.
file(GLOB vector_sources CONFIGURE_DEPENDS metrics_block.cpp metrics_kernel.cpp flip*.cpp ssim*.cpp)
set_source_files_properties(${vector_sources} PROPERTIES COMPILE_OPTIONS
  "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-trapping-math;-fno-math-errno")
