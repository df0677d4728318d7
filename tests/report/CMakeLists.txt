add_executable(make_report_traces make_traces.cpp)
target_link_libraries(make_report_traces PRIVATE lockstep_test_support lockstep_trace)
target_compile_options(make_report_traces PRIVATE -O0)
set_target_properties(make_report_traces PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

lockstep_test(report LIBRARIES lockstep_report)

# The distribution's modules are installed for the distribution's Python, which need not be first on the path.
find_program(LOCKSTEP_SYSTEM_PYTHON python3 HINTS /usr/bin REQUIRED)
foreach(suite outputs schema page page_firefox)
  string(REGEX REPLACE "_firefox$" "" script ${suite})
  add_test(NAME report_${suite} COMMAND ${LOCKSTEP_SYSTEM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}_test.py)
  set_tests_properties(report_${suite} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
set_property(TEST report_page_firefox APPEND PROPERTY ENVIRONMENT LOCKSTEP_BROWSER=firefox)
