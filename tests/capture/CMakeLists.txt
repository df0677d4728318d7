add_executable(capture_scenarios scenarios.cpp)
target_link_libraries(capture_scenarios PRIVATE lockstep_cuda_calls Threads::Threads ${CMAKE_DL_LIBS})
add_library(future_driver MODULE future_driver.cpp)
target_link_libraries(future_driver PRIVATE lockstep_options)
set_target_properties(capture_scenarios future_driver PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

lockstep_test(capture LIBRARIES lockstep_capture lockstep_cuda
  NEEDS capture_scenarios future_driver lockstep_interposer lockstep_cpu_driver)

add_test(NAME capture_on_gpu COMMAND capture_test ~[.]~[cpu],[gpu])
set_tests_properties(capture_on_gpu PROPERTIES ENVIRONMENT LOCKSTEP_TEST_DRIVER=libcuda.so.1)

add_test(NAME interposer_exports
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_interposer.py
          ${PROJECT_SOURCE_DIR} $<TARGET_FILE:lockstep_interposer>)

add_test(NAME call_page
  COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/schemas/generate_call_page.py --check)

find_path(CUDA_SDK include/cuda.h HINTS ${LOCKSTEP_CUDA_TOOLS} ${LOCKSTEP_CUDA_TOOLS}/targets/x86_64-linux
  PATHS ENV CUDA_HOME /usr/local/cuda /opt/cuda)
add_test(NAME cuda_abi
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_abi.py
          ${CMAKE_CXX_COMPILER} ${PROJECT_SOURCE_DIR} ${CUDA_SDK})
set_tests_properties(capture_on_gpu cuda_abi PROPERTIES SKIP_RETURN_CODE 77)
# It holds the interposer to the C library alone, and a sanitized one needs more.
lockstep_not_sanitized(interposer_exports)
# A scenario crashes on purpose.
lockstep_sanitizer_options(handle_segv=0 capture)
