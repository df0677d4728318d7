add_library(miscompiling_driver MODULE miscompiling_driver.cpp)
target_link_libraries(miscompiling_driver PRIVATE lockstep_options lockstep_module lockstep_cpu_driver)
target_compile_options(miscompiling_driver PRIVATE -O0)

foreach(suite ports engines command)
  add_test(NAME explain_${suite} COMMAND ${host_python} -B -m unittest ${suite}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(explain_${suite} PROPERTIES TIMEOUT 900
    ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
