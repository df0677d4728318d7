lockstep_library(base FOLDERS kernels os/posix output PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(lockstep_base SYSTEM PUBLIC ${BOOST_PFR_INCLUDE_DIR}
  PRIVATE ${RAPIDJSON_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
