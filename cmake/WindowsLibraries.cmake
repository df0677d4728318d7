# The libraries of the Windows build, under the names that Dependencies.cmake gives Linux's. They are compiled
# from the source packages that `ci/setup windows` fetches.

set(sources ${PROJECT_SOURCE_DIR}/build/tools/sources)
if(NOT EXISTS ${sources}/complete)
  message(FATAL_ERROR "${sources} is missing; ci/windows fetches it")
endif()

# The machine's own include folder also holds Linux's C library, so the headers that we use get one apart.
set(headers ${PROJECT_BINARY_DIR}/headers)
file(MAKE_DIRECTORY ${headers}/bits)
foreach(name CLI boost flatbuffers nlohmann rapidjson toml++ xxhash.h)
  file(CREATE_LINK /usr/include/${name} ${headers}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${sources}/libiberty/include ${headers}/libiberty SYMBOLIC)
foreach(name BOOST_PFR FLATBUFFERS RAPIDJSON XXHASH)
  set(${name}_INCLUDE_DIR ${headers})
endforeach()
target_include_directories(lockstep_options SYSTEM INTERFACE ${headers})
add_library(CLI11::CLI11 INTERFACE IMPORTED)
add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)

# GCC 12's std::filesystem::path gives UTF-8, but takes Latin-1. This copy of its header takes UTF-8, as later
# versions do.
find_file(PATH_HEADER bits/fs_path.h PATHS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} NO_DEFAULT_PATH REQUIRED)
file(READ ${PATH_HEADER} text)
string(REPLACE "_UCvt : std::codecvt<wchar_t, char, std::mbstate_t>" "_UCvt : std::codecvt_utf8_utf16<wchar_t>"
  text "${text}")
file(GENERATE OUTPUT ${headers}/bits/fs_path.h CONTENT "${text}")

# lockstep_third_party(NAME ALIAS INCLUDE_FOLDER patterns...)
function(lockstep_third_party name alias include)
  file(GLOB files ${ARGN})
  add_library(${name} STATIC ${files})
  target_include_directories(${name} SYSTEM PUBLIC ${include})
  target_compile_options(${name} PRIVATE -w)
  add_library(${alias} ALIAS ${name})
endfunction()

lockstep_third_party(fmt fmt::fmt ${sources}/fmtlib/include ${sources}/fmtlib/src/format.cc)
lockstep_third_party(lz4 PkgConfig::lz4 ${sources}/lz4/lib ${sources}/lz4/lib/lz4.c)
lockstep_third_party(deflate PkgConfig::libdeflate ${sources}/libdeflate
  ${sources}/libdeflate/lib/*.c ${sources}/libdeflate/lib/x86/*.c)
lockstep_third_party(zstd PkgConfig::zstd ${sources}/libzstd/lib
  ${sources}/libzstd/lib/common/*.c ${sources}/libzstd/lib/*compress/*.c)
# Its assembly is for ELF.
target_compile_definitions(zstd PRIVATE ZSTD_DISABLE_ASM)

lockstep_third_party(iberty libiberty::libiberty ${sources}/libiberty/include
  ${sources}/libiberty/libiberty/cp-demangle.c ${sources}/libiberty/libiberty/fnmatch.c
  ${sources}/libiberty/libiberty/safe-ctype.c)
target_compile_definitions(iberty PRIVATE HAVE_LIMITS_H HAVE_STDLIB_H HAVE_STRING_H)
set(IBERTY_LIBRARY iberty)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/toml.cpp CONTENT "#define TOML_IMPLEMENTATION\n#include <toml++/toml.h>\n")
lockstep_third_party(toml tomlplusplus::tomlplusplus ${headers} ${PROJECT_BINARY_DIR}/toml.cpp)
target_compile_definitions(toml PUBLIC TOML_HEADER_ONLY=0 TOML_ENABLE_WINDOWS_COMPAT=0)

set(ZLIB_LIBRARY /usr/x86_64-w64-mingw32/lib/libz.a)
set(ZLIB_INCLUDE_DIR /usr/x86_64-w64-mingw32/include)
find_package(ZLIB REQUIRED)

configure_file(${sources}/libpng1.6/scripts/pnglibconf.h.prebuilt ${headers}/pnglibconf.h COPYONLY)
lockstep_third_party(png PNG::PNG "${sources}/libpng1.6;${headers}"
  ${sources}/libpng1.6/png.c ${sources}/libpng1.6/png[!t]*.c ${sources}/libpng1.6/pngtrans.c)
target_link_libraries(png PRIVATE ZLIB::ZLIB)

# In a function, so that the settings stay theirs.
function(lockstep_add_openexr)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  foreach(unwanted BUILD_SHARED_LIBS BUILD_TESTING OPENEXR_BUILD_TOOLS OPENEXR_INSTALL_EXAMPLES)
    set(${unwanted} OFF)
  endforeach()
  set(CMAKE_DISABLE_FIND_PACKAGE_Imath ON)
  set(CMAKE_MESSAGE_LOG_LEVEL WARNING)
  string(APPEND CMAKE_CXX_FLAGS " -w")
  add_subdirectory(${sources}/imath imath EXCLUDE_FROM_ALL)
  add_subdirectory(${sources}/openexr openexr EXCLUDE_FROM_ALL)
endfunction()
lockstep_add_openexr()
target_precompile_headers(OpenEXR PRIVATE <algorithm> <fstream> <iostream> <map> <mutex> <sstream> <vector>
  <ImathBox.h> <ImathMatrix.h> <half.h>)
# An imported target's headers count as the system's, and raise no warnings.
add_library(PkgConfig::OpenEXR INTERFACE IMPORTED)
target_link_libraries(PkgConfig::OpenEXR INTERFACE OpenEXR::OpenEXR)
foreach(library Imath Iex IlmThread OpenEXR)
  target_include_directories(PkgConfig::OpenEXR INTERFACE $<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>)
endforeach()
