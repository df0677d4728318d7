#pragma once

#include "base/os/large_buffer.h"
#include "compare/difference.h"

namespace lockstep::compare {

/// Both sides are of one size. `pool` may be null.
Evidence pack_evidence(ByteView golden, ByteView actual, ThreadPool* pool);

struct UnpackedEvidence {
  LargeBuffer golden;
  LargeBuffer actual;  ///< With relocated pointers mapped back.
};

/// Each side has at least `least_bytes`, and zeros after its own.
UnpackedEvidence unpack_evidence(const Evidence& evidence, ThreadPool* pool, uint64_t least_bytes = 0);

}  // namespace lockstep::compare
