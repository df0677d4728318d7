#pragma once

// What `hipcc --genco` writes: a file for each target in one, at times compressed as a whole.

#include <vector>

#include "base/bytes.h"

namespace lockstep::module {

bool is_offload_bundle(ByteView image);

/// The contents of its entries. Throws an Error on a malformed one.
std::vector<Bytes> read_offload_bundle(ByteView bundle);

}  // namespace lockstep::module
