lockstep_library(compare FOLDERS metrics policy files PUBLIC lockstep_image_file lockstep_trace)
target_link_libraries(lockstep_compare PRIVATE tomlplusplus::tomlplusplus)

lockstep_vectorize(metrics/flip.cpp metrics/flip_exposure.cpp metrics/block.cpp metrics/kernel.cpp metrics/tile.cpp
  metrics/ssim.cpp metrics/byte_counts.cpp metrics/own_size.cpp policy/integer_fields.cpp evidence.cpp)
