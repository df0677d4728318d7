#pragma once

// Which PTX stands for a recorded module. Engines, analyses, `dump` and `info` all ask here.

#include "module/image.h"
#include "trace/metadata.h"

namespace lockstep::trace {

/// 90 for "sm_90"; 0 for a name of another form.
uint32_t architecture_number(std::string_view name);

/// The PTX that `device` ran of a module's image, or that its machine code was built from; failing both, the
/// nearest. Nothing if the image has none, or cannot be unpacked.
std::optional<module::Ptx> ptx_of(ByteView image, const Device& device);

}  // namespace lockstep::trace
