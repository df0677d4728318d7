lockstep_test(cuda LIBRARIES lockstep_cuda NEEDS lockstep_cpu_driver)

add_executable(sweep_speed sweep_speed.cpp)
target_link_libraries(sweep_speed PRIVATE lockstep_cuda)
set_target_properties(sweep_speed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_test(NAME cuda_on_gpu COMMAND cuda_test)
set_tests_properties(cuda_on_gpu PROPERTIES ENVIRONMENT LOCKSTEP_TEST_DRIVER=libcuda.so.1 SKIP_RETURN_CODE 77)
