add_library(limited_driver MODULE limited_driver.cpp)
target_link_libraries(limited_driver PRIVATE lockstep_options lockstep_cpu_driver)
target_link_options(limited_driver PRIVATE LINKER:--no-as-needed)

lockstep_test(driver LIBRARIES lockstep_engine_driver lockstep_cuda NEEDS lockstep_cpu_driver limited_driver)
add_test(NAME driver_fault COMMAND driver_test [fault])

add_test(NAME driver_limited COMMAND driver_test ~[full]~[.])
set_tests_properties(driver_limited PROPERTIES ENVIRONMENT LOCKSTEP_TEST_DRIVER=$<TARGET_FILE:limited_driver>)

add_test(NAME driver_on_gpu COMMAND driver_test ~[.],[gpu])
add_test(NAME driver_fault_on_gpu COMMAND driver_test [fault])
set_tests_properties(driver_on_gpu driver_fault_on_gpu PROPERTIES
  ENVIRONMENT LOCKSTEP_TEST_DRIVER=libcuda.so.1 SKIP_RETURN_CODE 77)
