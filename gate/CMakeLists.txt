lockstep_library(gate PUBLIC lockstep_replay PRIVATE nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
target_compile_definitions(lockstep_gate PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")
# Reading a few small files takes no time, but optimising their parsers does.
target_compile_options(lockstep_gate PRIVATE -O0)
