add_library(inexact_driver MODULE inexact_driver.cpp)
target_link_libraries(inexact_driver PRIVATE lockstep_options lockstep_cpu_driver)

lockstep_test(bisect LIBRARIES lockstep_tools NEEDS inexact_driver)
target_compile_definitions(bisect_test PRIVATE INEXACT_DRIVER="$<TARGET_FILE:inexact_driver>")

foreach(suite commands faults)
  add_test(NAME bisect_${suite} COMMAND Python3::Interpreter -B -m unittest ${suite}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(bisect_${suite} PROPERTIES TIMEOUT 900
    ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
