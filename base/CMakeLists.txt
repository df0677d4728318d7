lockstep_library(base FOLDERS os/posix PUBLIC fmt::fmt Threads::Threads PRIVATE ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(lockstep_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
