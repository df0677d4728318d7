#pragma once

#include <memory>

#include "engine/engine.h"

namespace lockstep::engine::cpu {

/// The architecture whose PTX the engine picks from a fatbin: 89 for sm_89.
constexpr uint32_t architecture = 89;

/// An engine that interprets PTX and gives NVIDIA's bits. Its device is named "Lockstep CPU".
///
/// Device addresses are only names, so reserve() takes any range at any time, whatever Settings::ranges
/// says, and a Fault leaves the engine usable. One thread at a time may call it.
std::unique_ptr<Engine> create(const Settings& settings);

}  // namespace lockstep::engine::cpu
