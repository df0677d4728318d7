if(NOT LOCKSTEP_PYTHON_MODULE)
  return()
endif()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.py)
foreach(suite ${suites})
  string(REPLACE _test.py "" name ${suite})
  add_test(NAME python_${name} COMMAND ${host_python} -B -m pytest -q -p no:cacheprovider ${suite}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python_${name} PROPERTIES TIMEOUT 900
    ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python;LOCKSTEP_PYTHON=${Python_EXECUTABLE}")
endforeach()

# The tutorial's program is built as a reader would, and so could not load a sanitized driver.
lockstep_not_sanitized(python_tutorial)
