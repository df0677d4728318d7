lockstep_library(module FOLDERS ptx analysis binary PUBLIC lockstep_base
  PRIVATE PkgConfig::zstd PkgConfig::lz4 PkgConfig::libdeflate nlohmann_json::nlohmann_json)
