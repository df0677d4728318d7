lockstep_library(compare PUBLIC lockstep_trace)

lockstep_vectorize(flip.cpp flip_exposure.cpp metrics_block.cpp metrics_kernel.cpp metrics_tile.cpp ssim.cpp)
