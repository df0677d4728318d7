#pragma once

#include "gate/gate.h"

namespace lockstep::gate {

/// The `state` of a shard's JSON, which only this version of Lockstep reads. Take it before a baseline is
/// applied.
std::string encode_share(const Share& share);

/// The result that one machine would have had, from the JSON of every shard. Throws an Error when a shard is
/// missing, repeated, unfinished, or of other inputs.
Share merge(const std::vector<std::string>& files);

}  // namespace lockstep::gate
