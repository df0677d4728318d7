foreach(suite Ptx NoDevice Zluda Mock)
  string(TOLOWER ports_${suite} name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/ports_test.py ${suite}Test)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
# The shim aborts on purpose.
lockstep_sanitizer_options(handle_abort=0 ports_zluda)

foreach(suite Cpu Check)
  string(TOLOWER tree_${suite} name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/tree_test.py ${suite}Test)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};LOCKSTEP_HOST_PYTHON=${host_python};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
