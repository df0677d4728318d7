lockstep_test(replay LIBRARIES lockstep_tools)
set_source_files_properties(seek_test.cpp PROPERTIES COMPILE_DEFINITIONS LOCKSTEP_SOURCE="${PROJECT_SOURCE_DIR}")
