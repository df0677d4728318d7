lockstep_test(properties LIBRARIES lockstep_image_file)

add_executable(random_calls random_calls.cpp)
target_link_libraries(random_calls PRIVATE program_support)
set_target_properties(random_calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# With three threads, and as any short program.
add_test(NAME program_random_calls
  COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tests/end_to_end/programs/support/check.py --driver cpu
          $<TARGET_FILE:lockstep> $<TARGET_FILE:random_calls>)
set_tests_properties(program_random_calls PROPERTIES TIMEOUT 300)

lockstep_package_test(properties_calls calls_test.CallsTest)
lockstep_package_test(properties_formats calls_test.FormatsTest)
