#pragma once

// A buffer has no type, so a rule for its floats can reach over bytes that are something else: integers,
// which read as tiny floats, or the next tensor. No tolerance covers those.

#include "compare/policy/rule_match.h"
#include "module/analysis/stored_types.h"

namespace lockstep::compare {

/// What a launch's recorded kernel stores through its pointers to byte `start` of a buffer. It holds up to
/// the next such entry.
struct StoredKind : module::StoreKinds {
  uint64_t start = 0;
};

/// `contents` are those of the match. `kinds` has an entry for each byte that a launch points to, in
/// ascending order. `pool` may be null.
std::optional<Violation> find_foreign_bytes(const RuleMatch& match, const Contents& contents,
                                            const std::vector<StoredKind>& kinds, bool is_launch,
                                            ThreadPool* pool);

}  // namespace lockstep::compare
