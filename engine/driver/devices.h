#pragma once

#include <vector>

#include "engine/common/device.h"

namespace lockstep::engine::driver {

/// Of `library`, or of the system's driver if it is empty. It makes no context. Throws Unavailable when there
/// is no such library or it has no device.
std::vector<Device> list_devices(const std::string& library);

}  // namespace lockstep::engine::driver
