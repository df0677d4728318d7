add_subdirectory(cpu)
add_subdirectory(cpu/libcuda)
add_subdirectory(driver)
