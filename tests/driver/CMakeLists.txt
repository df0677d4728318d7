lockstep_test(driver LIBRARIES lockstep_engine_driver lockstep_cuda)
add_test(NAME driver_fault COMMAND driver_test [fault])

add_test(NAME driver_on_gpu COMMAND driver_test ~[.],[gpu])
add_test(NAME driver_fault_on_gpu COMMAND driver_test [fault])
set_tests_properties(driver_on_gpu driver_fault_on_gpu PROPERTIES
  ENVIRONMENT LOCKSTEP_TEST_DRIVER=libcuda.so.1 SKIP_RETURN_CODE 77)
