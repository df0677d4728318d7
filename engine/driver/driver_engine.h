#pragma once

#include <memory>

#include "engine/common/device.h"
#include "engine/engine.h"

namespace lockstep::engine::driver {

/// An engine on the first device of a CUDA driver library, in a context of its own. Throws Unavailable
/// when there is no such library or device.
std::unique_ptr<Engine> create(const Settings& settings);

/// The same on a library that translates for another GPU, such as ZLUDA: it works around what that lacks, and
/// reads its log. It takes over the process's standard error and environment, so there is one in a process.
std::unique_ptr<Engine> create_shim(const Settings& settings);

/// Of `library`, or of the system's driver if it is empty. It makes no context. Throws Unavailable when there
/// is no such library or it has no device.
std::vector<Device> list_devices(const std::string& library);

}  // namespace lockstep::engine::driver
