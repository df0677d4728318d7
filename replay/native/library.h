#pragma once

// Loading a native engine's shared library.

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "include/lockstep/native_engine.h"

namespace lockstep::replay {

/// Runs the library's code, so call it only in a worker. Throws an Error unless it keeps to the interface.
const lockstep_native_engine& load_native_engine(const std::filesystem::path& library);

/// The patterns of the launches that the engine replaces. Loads the library in a process of its own, and
/// throws an Error if that fails in any way.
std::vector<std::string> read_launch_patterns(const std::filesystem::path& library,
                                              std::chrono::milliseconds time_limit);

}  // namespace lockstep::replay
