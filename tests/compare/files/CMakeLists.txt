lockstep_test(files LIBRARIES lockstep_image_file PkgConfig::OpenEXR)

# The distribution's Python is the one that has NumPy.
find_program(LOCKSTEP_SYSTEM_PYTHON python3 HINTS /usr/bin REQUIRED)
foreach(suite compare export samples)
  add_test(NAME files_${suite} COMMAND ${LOCKSTEP_SYSTEM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/check_${suite}.py)
  set_tests_properties(files_${suite} PROPERTIES
    SKIP_RETURN_CODE 77 TIMEOUT 900 ENVIRONMENT LOCKSTEP_BUILD_DIR=${PROJECT_BINARY_DIR})
endforeach()
