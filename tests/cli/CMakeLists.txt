foreach(suite commands d4r end_to_end long_traces manual memory own_files ptx reachable typed_files)
  add_test(NAME cli_${suite} COMMAND Python3::Interpreter -B -m unittest ${suite}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli_${suite} PROPERTIES TIMEOUT 900
    ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support;LOCKSTEP_SANITIZER=${LOCKSTEP_SANITIZER}")
endforeach()
