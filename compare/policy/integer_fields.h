#pragma once

// Finds the integers among 16-bit floats. One value proves nothing, since subnormals are common in f16. So it
// judges *fields*: the goldens at one place of a record that repeats.

#include <array>

#include "base/bytes.h"
#include "base/thread_pool.h"
#include "module/analysis/stored_types.h"

namespace lockstep::compare {

/// Whether the values at each index, modulo its size, are integers or halves of integers. Every length of
/// record that is tried divides that size.
using IntegerFields = std::array<bool, 24>;

/// Unless `before` is empty, only the 32-bit words that differ from it count. All of those do: in a sample, a
/// sparse channel of floats may be all subnormal. `pool` may be null.
IntegerFields find_integer_fields(ByteView golden, ByteView before, const module::StoreKinds& kind,
                                  ThreadPool* pool);

}  // namespace lockstep::compare
