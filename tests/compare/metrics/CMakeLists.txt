# Apart from the tests, so that it is optimised.
add_library(metrics_reference STATIC reference.cpp reference_perceptual.cpp)
target_link_libraries(metrics_reference PUBLIC lockstep_image)
lockstep_test(metrics LIBRARIES lockstep_compare metrics_reference)

add_executable(flip_samples flip_samples.cpp)
target_link_libraries(flip_samples PRIVATE lockstep_compare lockstep_image_file)
set_target_properties(flip_samples PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME metrics_flip_samples COMMAND flip_samples)
set_tests_properties(metrics_flip_samples PROPERTIES SKIP_RETURN_CODE 77)
