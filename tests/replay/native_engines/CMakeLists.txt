foreach(name test_engine motion_engine)
  add_library(${name} MODULE ${name}.c)
  target_link_libraries(${name} PRIVATE lockstep_options ${CMAKE_DL_LIBS})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
endforeach()

foreach(suite Contract Example Ptx Hip)
  string(TOLOWER engines_${suite} name)
  add_test(NAME ${name} COMMAND ${host_python} -B ${CMAKE_CURRENT_SOURCE_DIR}/engines_test.py ${suite}Test)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
# Engines abort and trap on purpose.
lockstep_sanitizer_options(handle_abort=0:handle_sigill=0 engines_contract)
