lockstep_test(schedule LIBRARIES lockstep_tools)

foreach(suite gate scripts)
  add_test(NAME gate_${suite} COMMAND Python3::Interpreter -B -m unittest ${suite}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(gate_${suite} PROPERTIES TIMEOUT 900
    ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()

include(${PROJECT_SOURCE_DIR}/ci/LockstepGate.cmake)
lockstep_add_gate(corpus SUITE ${PROJECT_SOURCE_DIR}/corpora/suite.toml
  BASELINE ${PROJECT_SOURCE_DIR}/corpora/baseline.json SHARDS 2 PROGRAM $<TARGET_FILE:lockstep>)
