file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(lockstep ${sources})
target_link_libraries(lockstep PRIVATE lockstep_capture lockstep_tools lockstep_report CLI11::CLI11
  nlohmann_json::nlohmann_json)
target_compile_definitions(lockstep PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")
# A bundle keeps the libraries that the machine may lack there.
target_link_options(lockstep PRIVATE "$<$<PLATFORM_ID:Linux>:LINKER:-rpath,$ORIGIN/../lib>")
# Parsing arguments and writing a manifest take no time, but optimising CLI11 and nlohmann does.
set_source_files_properties(main.cpp amd_check.cpp export.cpp PROPERTIES COMPILE_OPTIONS -O0)
