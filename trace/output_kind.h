#pragma once

#include "base/output/output_file.h"

namespace lockstep::trace {

/// The command that made a trace.
enum class Maker : uint8_t { record, extract, save, import };

/// A recording replaces any trace. Another replaces only one that the same command made, since a recording
/// may have needed hardware that is gone.
OutputKind output_kind(Maker maker);

}  // namespace lockstep::trace
