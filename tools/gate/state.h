#pragma once

// The `state` of a shard's JSON, which only this version of Lockstep reads.

#include <nlohmann/json_fwd.hpp>

#include "tools/gate/gate.h"

namespace lockstep::gate {

/// Returns JSON text. Call it before a baseline is applied, since `merge` applies one itself.
std::string encode_share(const Share& share);
/// Throws an Error unless it is a share that a run could have given.
Share decode_share(const nlohmann::json& state);

}  // namespace lockstep::gate
