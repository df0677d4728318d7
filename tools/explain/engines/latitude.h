#pragma once

// How far two sound implementations of an instruction may be apart.

#include "tools/explain/log.h"

namespace lockstep::explainer {

/// Whether it is a product or a sum that a compiler may fuse with one of the other kind.
bool may_be_fused(const Statement& statement);

/// Whether two values of an event differ by `rounding`, in what is `unspecified`, or are `wrong`. They are of
/// a result, or for a store of memory.
Divergence::Kind classify(const Log& log, EventId id, const Value& expected, const Value& actual);

}  // namespace lockstep::explainer
