lockstep_library(replay FOLDERS memory check native native/pairing
  PUBLIC lockstep_compare lockstep_engine lockstep_module lockstep_trace
  PRIVATE lockstep_engine_cpu nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
lockstep_vectorize(check/drift.cpp memory/poison.cpp)
# Optimising these takes longer than all that it would save.
set_source_files_properties(native/python_json.cpp native/pairing/settings.cpp native/pairing/pairing.cpp
  PROPERTIES COMPILE_OPTIONS -O0)
