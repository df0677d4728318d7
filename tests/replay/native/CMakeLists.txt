add_library(test_shim MODULE mock_shim/calls.cpp mock_shim/memory.cpp mock_shim/modules.cpp mock_shim/say.cpp)
target_link_libraries(test_shim PRIVATE lockstep_options lockstep_cuda_calls lockstep_module ${CMAKE_DL_LIBS})
target_compile_definitions(test_shim PRIVATE CPU_DRIVER="$<TARGET_FILE:lockstep_cpu_driver>")
target_compile_options(test_shim PRIVATE -O0)
add_dependencies(test_shim lockstep_cpu_driver)

lockstep_test(native LIBRARIES lockstep_tools NEEDS test_shim)

add_test(NAME native_commands COMMAND Python3::Interpreter -B -m unittest commands_test
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(native_commands PROPERTIES
  ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support" TIMEOUT 900)
# The shim aborts on purpose.
lockstep_sanitizer_options(handle_abort=0 native native_commands)
