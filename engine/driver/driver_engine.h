#pragma once

#include <memory>

#include "engine/engine.h"

namespace lockstep::engine::driver {

/// An engine on the first device of a CUDA driver library, in a context of its own. Throws Unavailable
/// when there is no such library or device.
std::unique_ptr<Engine> create(const Settings& settings);

}  // namespace lockstep::engine::driver
