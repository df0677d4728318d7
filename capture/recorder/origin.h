#pragma once

#include <filesystem>

#include "trace/metadata.h"

namespace lockstep::capture {

/// Whose goldens a driver gives. `library` is its file, with links resolved. A translation layer may copy
/// NVIDIA's device names, so the name alone proves nothing; in doubt the origin is `other`.
trace::Origin origin_of(const std::filesystem::path& library, const std::string& device_name);

}  // namespace lockstep::capture
