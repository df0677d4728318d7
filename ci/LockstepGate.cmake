# lockstep_add_gate(NAME SUITE file [BASELINE file] [SHARDS n] [PROGRAM path]): adds a suite to CTest.
#
# The test NAME fails unless the gate passes, and leaves junit.xml, summary.md, result.json and report/ in the
# folder NAME of the current binary folder. With SHARDS, `ctest -j` runs the tests NAME_1 … NAME_n side by side,
# and NAME merges them; only NAME gives a verdict.
function(lockstep_add_gate name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "SUITE;BASELINE;SHARDS;PROGRAM" "")
  if(NOT ARG_SUITE OR ARG_UNPARSED_ARGUMENTS OR ARG_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "usage: lockstep_add_gate(NAME SUITE file [BASELINE file] [SHARDS n] [PROGRAM path])")
  endif()
  if(NOT ARG_PROGRAM)
    find_program(LOCKSTEP_PROGRAM lockstep REQUIRED)
    set(ARG_PROGRAM ${LOCKSTEP_PROGRAM})
  endif()
  cmake_path(ABSOLUTE_PATH ARG_SUITE)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(MAKE_DIRECTORY ${folder})
  set(options --json result.json --junit junit.xml --markdown summary.md --report report)
  if(ARG_BASELINE)
    cmake_path(ABSOLUTE_PATH ARG_BASELINE)
    list(APPEND options --baseline ${ARG_BASELINE})
  endif()

  if(NOT ARG_SHARDS)
    add_test(NAME ${name} COMMAND ${ARG_PROGRAM} gate ${ARG_SUITE} ${options} WORKING_DIRECTORY ${folder})
    return()
  endif()
  set(results)
  foreach(shard RANGE 1 ${ARG_SHARDS})
    add_test(NAME ${name}_${shard} WORKING_DIRECTORY ${folder}
      COMMAND ${ARG_PROGRAM} gate ${ARG_SUITE} --shard ${shard}/${ARG_SHARDS} --json shard-${shard}.json
              --report report-${shard})
    # CTest would skip the merge after a shard that failed, so reaching any verdict counts as success.
    set_tests_properties(${name}_${shard} PROPERTIES
      FIXTURES_SETUP ${name} PASS_REGULAR_EXPRESSION "^(PASS|MISMATCH|INCOMPLETE) ")
    list(APPEND results shard-${shard}.json)
  endforeach()
  add_test(NAME ${name} COMMAND ${ARG_PROGRAM} merge ${results} ${options} WORKING_DIRECTORY ${folder})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED ${name})
endfunction()
