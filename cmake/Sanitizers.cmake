# Builds everything under a sanitizer, with Clang. tests/README.md says how to use it.
# Programs hold the sanitizer's runtime, and shared libraries find it in the program that loads them.

set(LOCKSTEP_SANITIZER "" CACHE STRING "address (ASan, LSan and UBSan), thread (TSan), or nothing")
# Instrumented code takes several times as long to optimise as to compile.
set(LOCKSTEP_SANITIZER_OPTIMISES
  "/(engine/cpu/|cpu_driver/mirrors|base/hash|trace/(page|storage/(compression|page_filter|sparse))|image/(layout|texel)|ptx/lexer|compare/metrics/)[a-z_/0-9]*\\.cpp$"
  CACHE STRING "Matches the sources that are optimised under a sanitizer")
if(NOT LOCKSTEP_SANITIZER)
  return()
endif()

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "LOCKSTEP_SANITIZER needs Clang, not ${CMAKE_CXX_COMPILER_ID}")
elseif(LOCKSTEP_SANITIZER STREQUAL address)
  # Drivers are called by the C ABI alone: the interposer forwards registers, and each side has its own types.
  set(checks -fsanitize=address,undefined,float-cast-overflow -fno-sanitize=function
    # These stand at every use of a pointer. With a message each they hold 20 MB that every process relocates
    # and searches for leaks, and keep accessors from being inlined. ASan reports the trap, with its stack.
    -fsanitize-trap=null,alignment,pointer-overflow,object-size)
elseif(LOCKSTEP_SANITIZER STREQUAL thread)
  set(checks -fsanitize=thread)
else()
  message(FATAL_ERROR "LOCKSTEP_SANITIZER is address or thread, not ${LOCKSTEP_SANITIZER}")
endif()

# A source and the precompiled header must agree in these. Warnings are the business of the ordinary build.
set(sanitizer_flags ${checks} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -gline-tables-only
  -fdebug-compilation-dir=. -fno-omit-frame-pointer -fno-trapping-math -fno-math-errno -fPIC -pthread -w)
# The tests start thousands of programs, and one at a fixed address needs no relocating.
add_link_options(${checks} $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>)
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# Parsing the standard headers would be half of an unoptimised build. Clang wants them once for each level.
foreach(level O0 O1)
  lockstep_precompile(${LOCKSTEP_GENERATED}/std-${level}.pch ${sanitizer_flags} -${level}
    -fpch-instantiate-templates -Xclang -fno-pch-timestamp)
endforeach()
add_custom_target(lockstep_precompiled_headers
  DEPENDS ${LOCKSTEP_GENERATED}/std-O0.pch ${LOCKSTEP_GENERATED}/std-O1.pch)

# The flags go on each source, because there they come last and so override a folder's own level.
function(lockstep_sanitize_sources target)
  get_target_property(sources ${target} SOURCES)
  get_target_property(folder ${target} SOURCE_DIR)
  list(FILTER sources INCLUDE REGEX "\\.c(pp)?$")
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    set(level O0)
    if(source MATCHES "${LOCKSTEP_SANITIZER_OPTIMISES}" AND NOT source MATCHES "_test\\.cpp$")
      set(level O1)
    endif()
    set(header ${LOCKSTEP_GENERATED}/std-${level}.pch)
    # A source of two targets gets them once, and one that declines them never.
    get_source_file_property(options ${source} TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
    if(NOT options MATCHES "-f(no-)?sanitize")
      set_property(SOURCE ${source} TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS
        ${sanitizer_flags} -${level} "$<$<COMPILE_LANGUAGE:CXX>:-include-pch$<SEMICOLON>${header}>")
      set_property(SOURCE ${source} TARGET_DIRECTORY ${target} APPEND PROPERTY OBJECT_DEPENDS ${header})
    endif()
    add_dependencies(${target} lockstep_precompiled_headers)
  endforeach()
endfunction()

function(lockstep_sanitize_folder folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    lockstep_sanitize_sources(${target})
  endforeach()
  get_directory_property(subfolders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(subfolder ${subfolders})
    lockstep_sanitize_folder(${subfolder})
  endforeach()
endfunction()
cmake_language(DEFER CALL lockstep_sanitize_folder ${PROJECT_SOURCE_DIR})
