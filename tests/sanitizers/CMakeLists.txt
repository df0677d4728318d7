if(NOT LOCKSTEP_SANITIZER)
  return()
endif()

add_executable(sanitizer_canary canary.cpp)

find_program(Python_EXECUTABLE python3 HINTS /usr/bin REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Embed)
add_executable(sanitized_python python.cpp)
target_link_libraries(sanitized_python PRIVATE Python::Python)

set_target_properties(sanitizer_canary sanitized_python PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_custom_target(recorder_tests)
add_dependencies(recorder_tests sanitizer_canary sanitized_python lockstep lockstep_interposer lockstep_cpu_driver
  test_programs random_calls graph_scenarios base_test capture_test trace_test)
