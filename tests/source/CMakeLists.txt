# Checks of the source text that no compiler or linter makes.
foreach(name layers one_definition one_writer)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
endforeach()
