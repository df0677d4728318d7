file(GLOB case_sources CONFIGURE_DEPENDS conformance/case.cpp conformance/*_cases.cpp)
add_library(lockstep_conformance STATIC ${case_sources})
target_link_libraries(lockstep_conformance PUBLIC lockstep_trace)

add_executable(measure_conformance conformance/measure.cpp)
target_link_libraries(measure_conformance PRIVATE lockstep_conformance lockstep_engine_driver)
set_target_properties(measure_conformance PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

lockstep_test(cpu LIBRARIES lockstep_conformance lockstep_engine_cpu)
