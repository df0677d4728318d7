lockstep_library(trace PUBLIC lockstep_base lockstep_image PRIVATE PkgConfig::zstd)
