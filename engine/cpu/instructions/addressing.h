#pragma once

// What the instructions that reach memory share.

#include "engine/cpu/access.h"
#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

/// The first state space that is not yet taken.
Space take_space(Decoder& d);

/// An operation with the state space and the address in operand `index` filled in, as Access wants them.
Op addressed(Decoder& d, size_t index, std::optional<Space> given = {});

/// Takes the memory order and scope, and returns whether other threads are meant to see the access.
bool take_ordering(Decoder& d);
/// Notes that `op` may be seen by other blocks.
void share_between_blocks(Decoder& d, const Op& op);

/// Takes and ignores cache hints, which change no result. A cache policy is the last operand.
void take_cache_hints(Decoder& d);

/// Emits a store of `values`, each a `type`, where `op` points.
void emit_store(Decoder& d, Op op, Type type, std::span<const Value> values);

}  // namespace lockstep::engine::cpu
