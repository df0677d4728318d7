#pragma once

// The CPU driver, made to behave as ZLUDA over HIP does: it lacks the same calls, drops the same PTX, and has
// the same limits and the same fault in cuMemsetD2D32. The words in LOCKSTEP_TEST_SHIM vary it:
//
//   d4r              d4r's Linux build: surfaces, more PTX and formats, `extra`, and native folders by name
//   d4r-windows      its Windows build, which also reads the manifest, can log launches, and does not compile
//                    a module whose only kernel it replaces
//   only-launch-log  with that: it says nothing at a lookup that succeeds
//   debug            a debug build, which aborts at a call that it lacks
//   +CALL, -CALL     one more call, or one fewer
//   only-extra       a launch with kernelParams gives 801
//   right-fills      cuMemsetD2D32 is mended
//   hollow-arrays    copies into arrays succeed and do nothing, as on AMD's emulator
//   wrong-hashes     the fingerprint kernel is miscompiled
//   miscompile:A>B   B runs in place of A in each module but Lockstep's own
//   unloadable:TEXT  a module that holds TEXT does not load
//   fatal:TEXT       compiling a module that holds TEXT aborts the process
//   drop:KERNEL      the parser leaves it out
//   refuse:KERNEL    its launches give 801
//   bounds:KERNEL    it is compiled for blocks of one thread
//   crash:KERNEL     it faults, and HIP aborts the process
//   reset:KERNEL     after its launch, synchronizing gives 719
//   panic:KERNEL     the library panics as it launches it
//   wild:KERNEL      the library writes to address 0 as it launches it
//   hang:KERNEL      its launch never returns
//   fast-fail        an abort runs no handler and gives status 0xC0000409, as Rust's does on Windows
//   signal:NUMBER    the process gets that signal during a launch
//   no-memory        an allocation fails during a launch, where nothing can catch that
//   reject-objects   no code object loads
//   twin:FILE        the PTX that runs for a code object; by default the recorded kernel's
//   downloads:FILE   gets a byte for each 64 KiB that cuMemcpyDtoH moves
//   compiles:FILE    gets a line for each module but Lockstep's own: its kernels, and the key of the compile
//   cache

#include <array>
#include <cstdint>
#include <string>

namespace mock_shim {

/// Every argument of the driver API is an integer or a pointer.
using Word = uintptr_t;
using Arguments = std::array<Word, 11>;

constexpr int invalid_value = 1;
constexpr int not_supported = 801;
constexpr int shared_memory_bytes = 64 << 10;

template <class T>
T* pointer(Word word) {
  return reinterpret_cast<T*>(word);
}

inline Word word(const void* address) {
  return reinterpret_cast<Word>(address);
}

bool asked(const std::string& word);
/// Of the word KEY:VALUE; empty if there is none.
std::string value_of(const std::string& key);
bool is_d4r();

/// Calls the CPU driver.
int forward(const std::string& call, const Arguments& x);
/// Writes a line to standard error, unbuffered.
void say(const std::string& line);
[[noreturn]] void abort_saying(const std::string& text);
/// `place` is in ZLUDA's source, with forward slashes.
[[noreturn]] void panic_at(std::string place, const std::string& message);

// modules.cpp
int load_module(const std::string& call, Arguments x);
int get_function(const std::string& call, Arguments x);
int get_function_attribute(const std::string& call, const Arguments& x);
int set_function_attribute(const std::string& call, const Arguments& x);
int synchronize(const std::string& call, const Arguments& x);
int launch(const std::string& call, const Arguments& x);

// memory.cpp
int create_array(const std::string& call, const Arguments& x);
int copy_box(const std::string& call, const Arguments& x);
int fill_rows(const std::string& call, const Arguments& x);

}  // namespace mock_shim
