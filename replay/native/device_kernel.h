#pragma once

#include "replay/native/kernels.h"

namespace lockstep::replay {

/// A replacement that the engine loads as a module, and that runs in the phases and with the geometry that
/// its d4r_* variables ask for. Throws an Error if it cannot replace `recorded`.
std::unique_ptr<NativeKernel> load_device_kernel(const Replacement& replacement,
                                                 const IdentifiedKernel& recorded, engine::Engine& engine,
                                                 const trace::State& state);

}  // namespace lockstep::replay
