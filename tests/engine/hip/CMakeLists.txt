add_subdirectory(mock)

lockstep_test(hip LIBRARIES lockstep_engine lockstep_engine_hip lockstep_image NEEDS hip_mock_6 hip_mock_7)
add_test(NAME hip_hashing COMMAND hip_test [hiprtc])
add_test(NAME hip_on_gpu COMMAND hip_test [gpu])
set_tests_properties(hip_hashing hip_on_gpu PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)

# The distribution's modules are installed for the distribution's Python, which need not be first on the path.
find_program(LOCKSTEP_SYSTEM_PYTHON python3 HINTS /usr/bin REQUIRED)
foreach(suite devices replay runtime abi)
  add_test(NAME hip_${suite} COMMAND ${LOCKSTEP_SYSTEM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py)
  set_tests_properties(hip_${suite} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 ENVIRONMENT
    "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support;CXX=${CMAKE_CXX_COMPILER}")
endforeach()
# The mock crashes on purpose.
lockstep_sanitizer_options(handle_segv=0 hip_devices hip_replay)
# AMD's compiler library jumps to address 0 in a sanitized process.
lockstep_not_sanitized(hip_runtime hip_hashing hip_on_gpu)
