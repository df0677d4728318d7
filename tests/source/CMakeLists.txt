# Checks of the source that no compiler or linter makes.
foreach(name layers one_definition one_writer)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
endforeach()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_test(NAME vectorised COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/vectorised_test.py ${CMAKE_OBJDUMP}
    $<TARGET_FILE:lockstep_compare> $<TARGET_FILE:lockstep_replay>)
endif()
