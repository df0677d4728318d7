#pragma once

// Where a module lacks the PTX that its machine code was built from, other engines get the nearest. That is
// often the same program, and only the recording device can show it.

#include <map>
#include <set>

#include "replay/replay.h"

namespace lockstep::tools {

/// By module and kernel name. Kernels about which nothing was learnt are left out.
using PtxTrials = std::map<std::pair<trace::ModuleId, std::string>, trace::PtxTrial>;

/// Replays on the reference with that PTX in place of the machine code. The `unsteady` steps do not give
/// their goldens there even from machine code, so they prove nothing.
PtxTrials try_nearest_ptx(const trace::Reader& reader, replay::Options reference,
                          const std::set<uint64_t>& unsteady, const replay::Observer& observer);

}  // namespace lockstep::tools
