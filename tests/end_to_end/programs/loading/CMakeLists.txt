# Programs that load the driver in every way that the loader has, for loading_test.py.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

# Its soname leaves room in a program's DT_NEEDED, which the test overwrites with the name that it wants there.
string(REPEAT X 250 placeholder)
add_library(loading_placeholder SHARED large_tls.c)
set_target_properties(loading_placeholder PROPERTIES NO_SONAME ON LIBRARY_OUTPUT_DIRECTORY .)
target_link_options(loading_placeholder PRIVATE LINKER:-soname,${placeholder})

add_library(loading_main OBJECT load_driver.cpp)
target_link_libraries(loading_main PUBLIC lockstep_cuda_calls ${CMAKE_DL_LIBS})
foreach(name opens needs_with_rpath needs_with_runpath)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE loading_main)
  if(name MATCHES needs)
    target_link_libraries(${name} PRIVATE -Wl,--no-as-needed $<TARGET_FILE:loading_placeholder> -Wl,--as-needed)
    add_dependencies(${name} loading_placeholder)
  endif()
  set(tags $<IF:$<STREQUAL:${name},needs_with_runpath>,--enable-new-dtags,--disable-new-dtags>)
  target_link_options(${name} PRIVATE LINKER:${tags})
  set_target_properties(${name} PROPERTIES INSTALL_RPATH $ORIGIN/driver)
  add_dependencies(test_programs ${name})
endforeach()

# These are loaded where no sanitizer's runtime is.
set_source_files_properties(large_tls.c users_auditor.c wrapping_driver.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
foreach(name large_tls users_auditor wrapping_driver)
  add_library(${name} MODULE ${name}.c)
  set_target_properties(${name} PROPERTIES PREFIX "" LINK_OPTIONS "")
  add_dependencies(test_programs ${name})
endforeach()
target_link_libraries(wrapping_driver PRIVATE -Wl,--no-as-needed $<TARGET_FILE:loading_placeholder>)
target_link_options(wrapping_driver PRIVATE LINKER:-soname,libwrapping.so)
add_dependencies(wrapping_driver loading_placeholder)

add_test(NAME program_loading COMMAND Python3::Interpreter -B -m unittest loading_test
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(program_loading PROPERTIES TIMEOUT 900 ENVIRONMENT
  "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};LOCKSTEP_SANITIZER=${LOCKSTEP_SANITIZER};PYTHONPATH=../mishaps")
