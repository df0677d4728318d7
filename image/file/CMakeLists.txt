lockstep_library(image_file PUBLIC lockstep_image PRIVATE PkgConfig::OpenEXR PNG::PNG PkgConfig::libdeflate)
# Its loops are written for the vectoriser.
set_source_files_properties(exr_chunk.cpp PROPERTIES COMPILE_OPTIONS -O3)
