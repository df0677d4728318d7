# Compiler settings, and the one way in which a folder becomes a library.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(LOCKSTEP_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${LOCKSTEP_GENERATED})

add_library(lockstep_options INTERFACE)
target_include_directories(lockstep_options INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(lockstep_options SYSTEM INTERFACE ${LOCKSTEP_GENERATED})
# Contraction is off because results must not depend on where the compiler fuses a multiply and an add.
target_compile_options(lockstep_options INTERFACE
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers;-ffp-contract=off>"
  "$<$<AND:$<COMPILE_LANGUAGE:C,CXX>,$<BOOL:${LOCKSTEP_WERROR}>>:-Werror>")

# lockstep_library(NAME [FOLDERS subfolders...] [PUBLIC libs...] [PRIVATE libs...]): the .cpp files of this folder
# and of those subfolders, as lockstep_NAME.
function(lockstep_library name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;PUBLIC;PRIVATE" ${ARGN})
  list(TRANSFORM ARG_FOLDERS APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${ARG_FOLDERS})
  add_library(lockstep_${name} STATIC ${sources})
  target_link_libraries(lockstep_${name} PUBLIC lockstep_options ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# lockstep_vectorize(sources...): for plain loops that the compiler must vectorise. No flag here changes a result.
# GCC would accept the header that was precompiled with -O2, and take its rules for vectorising. So theirs comes first.
function(lockstep_vectorize)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS
    "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-trapping-math;-fno-math-errno;-iquote${LOCKSTEP_GENERATED}/pch/vectorised")
endfunction()

# lockstep_name_library(TARGET FOLDER LINUX_NAME VERSION WINDOWS_NAME): names a shared library as a vendor's is.
function(lockstep_name_library target folder linux_name version windows_name)
  if(WIN32)
    set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${windows_name} RUNTIME_OUTPUT_DIRECTORY ${folder})
  else()
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${linux_name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${folder})
  endif()
endfunction()

# lockstep_self_contained(TARGET options...): a shared library that leaves no symbol to the program, linked with
# the options too. Under a sanitizer it must share the program's runtimes, and neither applies.
function(lockstep_self_contained target)
  if(NOT LOCKSTEP_SANITIZER)
    target_link_options(${target} PRIVATE LINKER:--no-undefined ${ARGN})
  endif()
endfunction()
