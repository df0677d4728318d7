set(schema ${PROJECT_SOURCE_DIR}/schemas/trace.fbs)
add_custom_command(
  OUTPUT ${LOCKSTEP_GENERATED}/trace_generated.h
  COMMAND ${FLATC} --cpp --scoped-enums -o ${LOCKSTEP_GENERATED} ${schema}
  DEPENDS ${schema})

lockstep_library(trace FOLDERS storage PUBLIC lockstep_base lockstep_image lockstep_module PRIVATE PkgConfig::zstd)
target_sources(lockstep_trace PRIVATE ${LOCKSTEP_GENERATED}/trace_generated.h)
target_include_directories(lockstep_trace SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
lockstep_vectorize(storage/page_filter.cpp)
