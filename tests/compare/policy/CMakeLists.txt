lockstep_test(policy LIBRARIES lockstep_tools)

# The distribution's Python is the one that has jsonschema.
find_program(LOCKSTEP_SYSTEM_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME policy_commands
  COMMAND ${LOCKSTEP_SYSTEM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/command_test.py $<TARGET_FILE:lockstep>)
set_tests_properties(policy_commands PROPERTIES TIMEOUT 900)
