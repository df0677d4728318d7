if(WIN32)
  set(system windows)
else()
  set(system posix)
endif()
lockstep_library(base FOLDERS kernels os os/${system} output
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads PRIVATE ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(lockstep_base SYSTEM PUBLIC ${BOOST_PFR_INCLUDE_DIR}
  PRIVATE ${RAPIDJSON_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
if(WIN32)
  set_source_files_properties(python.cpp PROPERTIES HEADER_FILE_ONLY ON)
  include(os/windows/Linking.cmake)
endif()
