# The interposer lives in other people's programs, so it depends on libc alone and exports only what exports.map
# lists. That is why it compiles the few sources it shares, and fmt, instead of linking their libraries.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ${PROJECT_SOURCE_DIR}/cuda/*.cpp)
set(shared_sources
  base/demangle.cpp base/file.cpp base/hash.cpp base/hash_avx2.cpp base/kernels/kernel_filter.cpp
  base/names.cpp base/os/shared_library.cpp base/os/posix/removed_on_signal.cpp
  base/os/posix/file.cpp base/os/posix/glob.cpp base/os/posix/library_names.cpp base/os/posix/shared_library.cpp
  base/os/posix/shared_memory.cpp base/os/posix/this_process.cpp base/vector_level.cpp capture/message.cpp
  image/texel_format.cpp module/linking.cpp trace/page.cpp
  module/ptx/outline.cpp module/ptx/symbols.cpp)
list(TRANSFORM shared_sources PREPEND ${PROJECT_SOURCE_DIR}/)

add_library(lockstep_interposer SHARED ${sources} ${shared_sources})
add_dependencies(lockstep_interposer lockstep_page_kernels)
target_include_directories(lockstep_interposer SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_include_directories(lockstep_interposer SYSTEM PRIVATE $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(lockstep_interposer SYSTEM PRIVATE ${BOOST_PFR_INCLUDE_DIR})
target_link_libraries(lockstep_interposer PRIVATE
  lockstep_cuda_calls Threads::Threads ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS})
# It stays loaded after dlclose: the program may still hold functions from cuGetProcAddress.
target_link_options(lockstep_interposer PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,-Bsymbolic,--as-needed,--gc-sections,-z,nodelete")
lockstep_self_contained(lockstep_interposer -static-libstdc++ -static-libgcc)
set_target_properties(lockstep_interposer PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lockstep/interposer
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# GCC 13 sees an overflow that is not there when it inlines fmt 9's float formatting.
target_compile_options(lockstep_interposer PRIVATE -Wno-array-bounds -Wno-stringop-overflow)

# A launch passes through some thirty small functions, and the calls between them are a quarter of its cost.
# Only for GCC, because Clang would need a linker plug-in that the system may lack.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_target_properties(lockstep_interposer PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
  target_compile_options(lockstep_interposer PRIVATE -fno-plt)
endif()
