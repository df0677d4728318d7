#pragma once

#include <memory>

#include "engine/engine.h"

namespace lockstep::engine {

/// Starts the engine of that name. Throws Unavailable when it, or its driver or device, is not there.
std::unique_ptr<Engine> create(const std::string& name, const Settings& settings);

}  // namespace lockstep::engine
