lockstep_library(image_file PUBLIC lockstep_image PRIVATE PkgConfig::OpenEXR PNG::PNG PkgConfig::libdeflate)
lockstep_vectorize(exr_chunk.cpp)
