# The toolchain of the sanitizer presets: the Clang that ci/setup installs, unless CC and CXX name another.

if(NOT DEFINED ENV{CXX})
  find_program(CMAKE_C_COMPILER NAMES clang-22 clang REQUIRED)
  find_program(CMAKE_CXX_COMPILER NAMES clang++-22 clang++ REQUIRED)
endif()
