foreach(suite launches selection port compiled)
  add_test(NAME port_${suite} COMMAND ${host_python} -B -m unittest ${suite}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(port_${suite} PROPERTIES TIMEOUT 900
    ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
# AMD's compiler library jumps to address 0 in a sanitized process.
lockstep_not_sanitized(port_compiled)
