# Everything comes from the distribution; ci/setup installs it.

find_package(Threads REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(FLATC flatc REQUIRED)

# Only tests and the corpus use it. ci/setup installs one where the machine has none.
set(LOCKSTEP_CUDA_TOOLS ${PROJECT_SOURCE_DIR}/build/tools/cuda)
find_program(NVCC nvcc HINTS ${LOCKSTEP_CUDA_TOOLS}/bin PATHS /usr/local/cuda/bin)
# So that installing it later configures again.
file(GLOB installed CONFIGURE_DEPENDS ${LOCKSTEP_CUDA_TOOLS}/bin/nvcc)

if(WIN32)
  include(${CMAKE_CURRENT_LIST_DIR}/WindowsLibraries.cmake)
  return()
endif()

find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(PNG REQUIRED)

find_library(IBERTY_LIBRARY iberty REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(lz4 REQUIRED IMPORTED_TARGET liblz4)
pkg_check_modules(libdeflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(OpenEXR REQUIRED IMPORTED_TARGET OpenEXR>=3.1)

# These are used as headers alone.
find_path(BOOST_PFR_INCLUDE_DIR boost/pfr/core.hpp REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)  # Only to decode UTF-8 and UTF-16.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
