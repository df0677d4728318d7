include(cuda_calls.cmake)
