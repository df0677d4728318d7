lockstep_library(report PUBLIC lockstep_tools
  PRIVATE lockstep_image_file nlohmann_json::nlohmann_json PkgConfig::libdeflate)
lockstep_vectorize(tiles.cpp)
# Optimising nlohmann takes longer than all that it would save.
set_source_files_properties(account_json.cpp amd_check.cpp port_check.cpp PROPERTIES COMPILE_OPTIONS -O0)

file(GLOB page_files CONFIGURE_DEPENDS page/*)
set(embedded ${LOCKSTEP_GENERATED}/page_sources.cpp)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -D FOLDER=${CMAKE_CURRENT_SOURCE_DIR}/page -D OUTPUT=${embedded}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${page_files} VERBATIM)
target_sources(lockstep_report PRIVATE ${embedded})
