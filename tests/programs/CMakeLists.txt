# One short program for each .cpp file here, as build/tests/programs/bin/NAME. support/check.py records and
# replays them: here on the CPU driver, and from tests/hardware/run on a GPU.

add_library(program_support STATIC support/program.cpp)
target_link_libraries(program_support PUBLIC lockstep_cuda_calls Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(program_support PUBLIC -O0)
add_custom_target(test_programs ALL)

set(folder ${PROJECT_BINARY_DIR}/tests/programs/bin)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(program_${name} ${source})
  target_link_libraries(program_${name} PRIVATE program_support)
  set_target_properties(program_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${folder})
  add_dependencies(test_programs program_${name})
  add_test(NAME program_${name}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/support/check.py --driver cpu
            ${PROJECT_BINARY_DIR}/bin/lockstep $<TARGET_FILE:program_${name}>)
  set_tests_properties(program_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()

# For tests/cli/memory_test.py: its trace must not pass.
add_executable(blind_spots refused/blind_spots.cpp)
target_link_libraries(blind_spots PRIVATE program_support)
set_target_properties(blind_spots PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
