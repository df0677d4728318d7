# The tests run the program of dist/lockstep-windows.zip under Wine, beside Linux's. `ci/windows --test` builds both.

add_subdirectory(../engine/hip/mock hip_mock)

set(shim ../replay/native/mock_shim)
add_library(test_shim MODULE ${shim}/calls.cpp ${shim}/memory.cpp ${shim}/modules.cpp say.cpp)
target_link_libraries(test_shim PRIVATE lockstep_cuda_calls lockstep_module)
target_compile_definitions(test_shim PRIVATE CPU_DRIVER="Z:$<TARGET_FILE:lockstep_cpu_driver>")
target_compile_options(test_shim PRIVATE -O0)
set_target_properties(test_shim PROPERTIES PREFIX "" OUTPUT_NAME nvcuda LIBRARY_OUTPUT_DIRECTORY shim)
add_dependencies(test_shim lockstep_cpu_driver lockstep_engines)

# A runtime that needs another DLL beside it, as the real one does.
add_library(hip_companion SHARED companion.c)
set_target_properties(hip_companion PROPERTIES PREFIX "" RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/engine/hip/rocm7)
target_link_libraries(hip_mock_7 PRIVATE hip_companion)
target_link_options(hip_mock_7 PRIVATE LINKER:--undefined=companion)

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.py)
list(TRANSFORM suites REPLACE "_test.py$" "")
foreach(suite ${suites})
  add_test(NAME windows_${suite} COMMAND Python3::Interpreter -B -m unittest ${suite}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(windows_${suite} PROPERTIES TIMEOUT 300
    ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support:${PROJECT_SOURCE_DIR}/tests/engine/hip")
endforeach()
