#pragma once

#include "tools/gate/gate.h"

namespace lockstep::gate {

/// The result that one machine would have had, from the JSON of every shard. Throws an Error when a shard is
/// missing, repeated, unfinished, or of other inputs.
Share merge(const std::vector<std::string>& files);

}  // namespace lockstep::gate
