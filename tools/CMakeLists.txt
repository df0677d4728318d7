lockstep_library(tools FOLDERS amd_check bisect check d4r diff dump explain explain/engines explain/ports export
  extract gate manifest port save suggest verify
  PUBLIC lockstep_replay PRIVATE lockstep_engine_cpu nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
target_compile_definitions(lockstep_tools PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")

# Reading a few small files takes no time, but optimising their parsers does.
file(GLOB gate_sources gate/*.cpp port/port.cpp)
set_source_files_properties(${gate_sources} amd_check/checks.cpp amd_check/run.cpp PROPERTIES COMPILE_OPTIONS -O0)
