#pragma once

#include <memory>

#include "engine/engine.h"

namespace lockstep::engine::hip {

/// An engine on the first device of AMD's HIP runtime. It runs native kernels only, and moves every address.
/// Throws Unavailable when there is no such device, or its memory does not work.
std::unique_ptr<Engine> create(const Settings& settings);

}  // namespace lockstep::engine::hip
