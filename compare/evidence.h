#pragma once

#include "base/scratch.h"
#include "compare/difference.h"

namespace lockstep::compare {

/// Both sides are of one size. `pool` may be null.
Evidence pack_evidence(ByteView golden, ByteView actual, ThreadPool* pool);

struct UnpackedEvidence {
  ByteView golden;
  ByteView actual;  ///< With relocated pointers mapped back.
};

/// Each side has at least `least_bytes`, and zeros after its own. Both lie in `memory`.
UnpackedEvidence unpack_evidence(const Evidence& evidence, Scratch& memory, ThreadPool* pool,
                                 uint64_t least_bytes = 0);

}  // namespace lockstep::compare
