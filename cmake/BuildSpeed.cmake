# What makes builds quick and changes no result: a compiler cache, and precompiled standard headers.

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Paths count from the checkout, so that another clone finds this one's objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
  set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

# lockstep_precompile(OUTPUT flags...): the standard headers, for sources that are compiled with these flags.
function(lockstep_precompile output)
  set(header ${PROJECT_SOURCE_DIR}/cmake/standard_headers.h)
  separate_arguments(users_flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
  if(WIN32)
    # WindowsLibraries.cmake puts a mended standard header there.
    list(APPEND users_flags -isystem ${PROJECT_BINARY_DIR}/headers)
  endif()
  cmake_path(GET output PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${CMAKE_CXX_COMPILER} ${users_flags} -std=c++20 -fPIC -fvisibility=hidden
            -fvisibility-inlines-hidden -ffp-contract=off ${ARGN} -x c++-header -c ${header} -o ${output}
    DEPENDS ${header} ${CMAKE_CXX_COMPILER} VERBATIM)
endfunction()

# GCC goes down the include path, takes the first precompiled header that suits a source's flags, and else the
# text. Clang must be told which one, which Sanitizers.cmake does.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # One header then suits programs and libraries alike.
  set(CMAKE_CXX_COMPILE_OPTIONS_PIE -fPIC)
  set(folders ${LOCKSTEP_GENERATED}/pch/optimised ${LOCKSTEP_GENERATED}/pch/plain)
  lockstep_precompile(${LOCKSTEP_GENERATED}/pch/optimised/standard_headers.h.gch -O2)
  lockstep_precompile(${LOCKSTEP_GENERATED}/pch/plain/standard_headers.h.gch -O0)
  lockstep_precompile(${LOCKSTEP_GENERATED}/pch/vectorised/standard_headers.h.gch -O3 -fno-trapping-math -fno-math-errno)
  list(TRANSFORM folders APPEND /standard_headers.h.gch OUTPUT_VARIABLE headers)
  add_custom_target(lockstep_precompiled_headers DEPENDS ${headers}
    ${LOCKSTEP_GENERATED}/pch/vectorised/standard_headers.h.gch)
  add_dependencies(lockstep_options lockstep_precompiled_headers)
  target_include_directories(lockstep_options SYSTEM INTERFACE ${folders} ${PROJECT_SOURCE_DIR}/cmake)
  target_compile_options(lockstep_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include standard_headers.h -fpch-preprocess>")
endif()
