if(WIN32)
  add_subdirectory(windows)
  return()
endif()

find_package(Catch2 REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(lockstep_test_support STATIC ${support_sources})
target_link_libraries(lockstep_test_support PUBLIC lockstep_trace Catch2::Catch2)
target_compile_definitions(lockstep_test_support PUBLIC
  LOCKSTEP_CATCH_MAJOR=${Catch2_VERSION_MAJOR}
  LOCKSTEP_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  LOCKSTEP_BUILD_DIR="${PROJECT_BINARY_DIR}")

# Apart from the rest, which programs with a main() of their own use too.
add_library(lockstep_test_main STATIC support/main.cpp)
target_link_libraries(lockstep_test_main PUBLIC lockstep_test_support)
target_compile_options(lockstep_test_main PRIVATE -O0)

# lockstep_test(NAME [LIBRARIES libs...] [NEEDS targets...]): this folder's *_test.cpp files, as NAME_test.
function(lockstep_test name)
  cmake_parse_arguments(ARG "" "" "LIBRARIES;NEEDS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE lockstep_test_main ${ARG_LIBRARIES})
  # Optimising assertions takes longer than running them.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  if(ARG_NEEDS)
    add_dependencies(${name}_test ${ARG_NEEDS})
  endif()
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()
target_compile_options(lockstep_test_support PRIVATE -O0)

# The Python of tests that load our libraries into it.
if(LOCKSTEP_SANITIZER)
  set(host_python $<TARGET_FILE:sanitized_python>)
elseif(LOCKSTEP_PYTHON_MODULE)
  set(host_python ${Python_EXECUTABLE})
else()
  set(host_python ${Python3_EXECUTABLE})
endif()

# lockstep_package_test(NAME TESTS): unittest's TESTS of this folder, which use the program and the Python package.
function(lockstep_package_test name tests)
  if(LOCKSTEP_PYTHON_MODULE)
    add_test(NAME ${name} COMMAND ${host_python} -B -m unittest ${tests} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES TIMEOUT 900
      ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/support:${PROJECT_SOURCE_DIR}/tests/tools/gate")
  endif()
endfunction()

# lockstep_not_sanitized(TESTS...): ci/sanitize leaves them out. Write the reason beside the call.
function(lockstep_not_sanitized)
  if(LOCKSTEP_SANITIZER)
    set_tests_properties(${ARGN} PROPERTIES DISABLED ON)
  endif()
endfunction()

# lockstep_sanitizer_options(OPTIONS TESTS...): adds to ci/sanitize's options for them. Write the reason too.
function(lockstep_sanitizer_options options)
  set_property(TEST ${ARGN} APPEND PROPERTY ENVIRONMENT_MODIFICATION
    ASAN_OPTIONS=string_append::${options} TSAN_OPTIONS=string_append::${options})
endfunction()

# The folders mirror the source's.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt compare/*/CMakeLists.txt end_to_end/*/CMakeLists.txt
  engine/*/CMakeLists.txt replay/*/CMakeLists.txt tools/*/CMakeLists.txt)
list(FILTER suites EXCLUDE REGEX "/windows/CMakeLists.txt$")
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
