#pragma once

// The `state` of a shard's JSON, which only this version of Lockstep reads.

#include "tools/gate/gate.h"

namespace lockstep::gate {

/// Take it before a baseline is applied.
std::string encode_share(const Share& share);
/// Throws an Error unless it is a share that a run could have given.
Share decode_share(const std::string& state);

/// The two halves of encode_share(): the fields as bytes, and those compressed, checksummed and in hex.
Bytes archive_share(const Share& share);
std::string seal_state(ByteView archive);

}  // namespace lockstep::gate
