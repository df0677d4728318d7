#pragma once

// Which engines can run here. Each library is asked in a process of its own, so one that crashes or hangs
// is only unavailable.

#include <chrono>
#include <string>
#include <vector>

#include "engine/common/device.h"

namespace lockstep::engine {

struct Inventory {
  std::string engine;
  bool installed = false;  ///< Whether its library loads, whether or not it finds a device.
  std::string problem;     ///< Why it has no device.
  std::vector<Device> devices;
};

/// Runs nothing on a device. `library` is as in Settings.
Inventory take_inventory(const std::string& engine, const std::string& library, bool allow_gfx_override,
                         std::chrono::milliseconds time_limit = std::chrono::seconds(30));

/// The engine for a user who names none: `hip` if it is installed and `cuda` has no device, and else `cuda`,
/// whose error then says what is missing. It is never `cpu`.
std::string default_engine(const std::string& library);

/// HSA_OVERRIDE_GFX_VERSION makes an AMD device pass for another, so that neither the check of a code
/// object's target nor the device named in a report can be believed. Says so if it is set and bears on
/// `engine`; else empty.
std::string gfx_override_problem(const std::string& engine);

}  // namespace lockstep::engine
