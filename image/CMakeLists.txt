lockstep_library(image PUBLIC lockstep_base)
add_subdirectory(file)
lockstep_vectorize(layout.cpp)
