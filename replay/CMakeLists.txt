lockstep_library(replay FOLDERS memory check native PUBLIC lockstep_compare lockstep_engine lockstep_module lockstep_trace
  PRIVATE lockstep_engine_cpu nlohmann_json::nlohmann_json)
lockstep_vectorize(check/drift.cpp memory/poison.cpp)
# Optimising nlohmann takes longer than all that it would save.
set_source_files_properties(native/python_json.cpp PROPERTIES COMPILE_OPTIONS -O0)
