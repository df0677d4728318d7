lockstep_library(module PUBLIC lockstep_base PRIVATE PkgConfig::zstd PkgConfig::lz4)
