#pragma once

#include <optional>
#include <string>

#include "trace/metadata.h"

namespace lockstep::replay {

/// Why goldens from this device do not count as NVIDIA's. Nothing if they do.
inline std::optional<std::string> origin_note(const trace::Device& device) {
  if (device.origin == trace::Origin::nvidia) return std::nullopt;
  // As when the file is cut off or damaged before the device's chunk.
  if (device == trace::Device()) return "the device that computed the goldens is unknown";
  return "the goldens are not NVIDIA's";
}

}  // namespace lockstep::replay
