#pragma once

#include <cstdint>
#include <string>

namespace lockstep::engine {

/// What an engine's library says of a device, without running anything on it.
struct Device {
  std::string name;
  std::string architecture;
  uint32_t wave_size = 0;
  uint64_t memory = 0;  ///< 0 if it has none of its own, or does not tell.
  std::string runtime;
  std::string driver;
  std::string obstacle;  ///< Why replay would not use it; empty if it is eligible.
};

}  // namespace lockstep::engine
