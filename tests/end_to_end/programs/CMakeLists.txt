# One short program for each .cpp file here, as build/tests/end_to_end/programs/bin/NAME. support/check.py records and
# replays them: here on the CPU driver, and from tests/hardware/run on a GPU.

add_library(program_support STATIC support/program.cpp)
target_link_libraries(program_support PUBLIC lockstep_cuda_calls Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(program_support PUBLIC -O0)
add_custom_target(test_programs ALL)

function(add_program source folder)
  get_filename_component(name ${source} NAME_WE)
  add_executable(program_${name} ${source})
  target_link_libraries(program_${name} PRIVATE program_support)
  set_target_properties(program_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  add_dependencies(test_programs program_${name})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  add_program(${source} bin)
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME program_${name}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/support/check.py --driver cpu
            ${PROJECT_BINARY_DIR}/bin/lockstep $<TARGET_FILE:program_${name}>)
  set_tests_properties(program_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
# A second linker namespace has no sanitizer's runtime. mishaps_test.py leaves it out too.
lockstep_not_sanitized(program_linker_namespace)
if(LOCKSTEP_SANITIZER STREQUAL thread)
  # TSan keeps the addresses at which the CPU driver maps variables.
  lockstep_not_sanitized(program_managed_variable)
endif()

add_subdirectory(loading)

# For tests/cli: the first one's trace must not pass, and the others need step goldens.
foreach(source refused/blind_spots.cpp swept/pointer_table.cpp swept/strays.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE program_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()

# Those in mishaps/ crash, hang or are killed, and mishaps_test.py says what must come of each.
file(GLOB sources CONFIGURE_DEPENDS mishaps/*.cpp)
foreach(source ${sources})
  add_program(${source} mishaps)
endforeach()
add_test(NAME program_mishaps COMMAND ${host_python} -B -m unittest mishaps_test
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/mishaps)
set_tests_properties(program_mishaps PROPERTIES TIMEOUT 900
  ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};LOCKSTEP_SANITIZER=${LOCKSTEP_SANITIZER}")
# One of them crashes on purpose, and one exits in a signal handler.
lockstep_sanitizer_options(handle_segv=0:report_signal_unsafe=0 program_mishaps)
