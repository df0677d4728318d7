#pragma once

#include "tools/explain/engines/isolation.h"
#include "tools/explain/tracer.h"

namespace lockstep::explainer {

/// No explanation takes more, the launch without probes included.
constexpr uint32_t most_probes = 20;

/// Finds where the engine of `setup` parts from cpu on the code of `subject`, which is right there. The
/// account's `actual` is the engine's value, and `expected` cpu's. Without a place, the launch faults on the
/// engine. Returns the instruction as a kernel, if it is wrong even so.
std::optional<Miscompiled> search_engine(const Subject& subject, const Stage::Setup& setup,
                                         const Value& expected, Account& account);

}  // namespace lockstep::explainer
