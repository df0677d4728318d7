lockstep_library(compare PUBLIC lockstep_image_file lockstep_trace)
target_link_libraries(lockstep_compare PRIVATE tomlplusplus::tomlplusplus)

lockstep_vectorize(flip.cpp flip_exposure.cpp metrics_block.cpp metrics_kernel.cpp metrics_tile.cpp ssim.cpp)
