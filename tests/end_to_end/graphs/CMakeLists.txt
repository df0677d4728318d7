add_executable(graph_scenarios scenarios.cpp)
target_link_libraries(graph_scenarios PRIVATE program_support)
set_target_properties(graph_scenarios PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME graphs COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/traces_test.py
  ${PROJECT_BINARY_DIR}/bin/lockstep $<TARGET_FILE:graph_scenarios> cpu)
