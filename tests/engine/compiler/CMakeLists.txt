add_executable(compile_port compile_port.cpp)
target_link_libraries(compile_port PRIVATE lockstep_engine_compiler)
set_target_properties(compile_port PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

foreach(suite Text Ptx Amd Bits)
  string(TOLOWER compiler_${suite} name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/compiler_test.py ${suite}Test)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
# AMD's compiler library jumps to address 0 in a sanitized process.
lockstep_not_sanitized(compiler_amd)
