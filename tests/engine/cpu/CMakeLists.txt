lockstep_test(cpu LIBRARIES lockstep_engine_cpu)

add_test(NAME cpu_conformance COMMAND ${host_python} -B -m unittest conformance_test
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(cpu_conformance PROPERTIES TIMEOUT 900
  ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support:${PROJECT_SOURCE_DIR}/corpora/conformance")
