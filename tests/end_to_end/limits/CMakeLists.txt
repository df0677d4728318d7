# A sanitizer's shadow memory does not fit under the cap.
if(LOCKSTEP_SANITIZER)
  return()
endif()

add_executable(make_huge_traces make_traces.cpp)
target_link_libraries(make_huge_traces PRIVATE lockstep_test_support lockstep_trace)
target_compile_options(make_huge_traces PRIVATE -O0)
set_target_properties(make_huge_traces PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_test(NAME limits COMMAND Python3::Interpreter -B -m unittest limits_test
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(limits PROPERTIES TIMEOUT 900
  ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
