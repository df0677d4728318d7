cmake_minimum_required(VERSION 3.22)
project(lockstep VERSION 0.1.0 LANGUAGES C CXX)

option(LOCKSTEP_TESTS "Build the tests" ON)
option(LOCKSTEP_PYTHON_MODULE "Build the part of the Python package that reads traces" ON)
option(LOCKSTEP_FUZZ "Link the harnesses of tests/fuzz/ with libFuzzer; the fuzz preset sets the flags" OFF)
option(LOCKSTEP_WERROR "Treat warnings as errors" ON)

include(cmake/Targets.cmake)
include(cmake/BuildSpeed.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Sanitizers.cmake)

# Each folder may use only those before it.
foreach(folder base schemas image module trace cuda capture engine compare replay tools report cli python corpora bench)
  # build/tools is where ci/setup installs what it fetches.
  string(REGEX REPLACE "^tools$" "lockstep-tools" built ${folder})
  if(NOT WIN32 OR NOT folder MATCHES "python|bench")
    add_subdirectory(${folder} ${built})
  endif()
endforeach()

if(NOT WIN32)
  include(cmake/Install.cmake)
endif()

if(LOCKSTEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
elseif(LOCKSTEP_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
