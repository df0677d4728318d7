#pragma once

// The same tests run on the CPU driver and, with LOCKSTEP_TEST_DRIVER=libcuda.so.1, on a GPU.

#include <cstdlib>
#include <random>

#include "base/bytes.h"
#include "cuda/loader.h"

namespace lockstep::test {

/// Ends the program with CTest's skip code if it is the system's driver that is asked for, and there is none.
inline std::string driver_library() {
  const char* chosen = std::getenv("LOCKSTEP_TEST_DRIVER");
  if (chosen == nullptr) return LOCKSTEP_BUILD_DIR "/lib/lockstep/cpu/libcuda.so.1";
  if (std::string_view(chosen) != "libcuda.so.1") return chosen;
  try {
    cuda::open_driver(chosen);
  } catch (const Unavailable& error) {
    fmt::print("skipped: {}\n", error.what());
    std::exit(77);
  }
  return chosen;
}

inline Bytes noise(size_t size, uint32_t seed) {
  std::mt19937 random(seed);
  Bytes bytes(size);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  return bytes;
}

}  // namespace lockstep::test
