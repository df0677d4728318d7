#pragma once

// Reading a trace from the middle. Without a valid checkpoint, these functions read it from the start.

#include <functional>

#include "trace/checkpoint.h"
#include "trace/reader.h"

namespace lockstep::trace {

/// The last checkpoint whose position `is_early_enough`. A checkpoint is skipped if it is damaged, or if the
/// events before it are not the ones that it was made from.
Checkpoint last_checkpoint(const Reader& reader, const std::function<bool(const Position&)>& is_early_enough);
Checkpoint last_checkpoint(const Reader& reader);
Checkpoint checkpoint_before(const Reader& reader, uint64_t step);

/// Visits the events that follow the checkpoint, while `visit` returns true.
void for_each_event_after(const Reader& reader, const Checkpoint& checkpoint,
                          const std::function<bool(const Event&)>& visit);
/// Visits the checkpoint's own events, which rebuild the state, and then the events that follow it.
void for_each_event_from(const Reader& reader, const Checkpoint& checkpoint,
                         const std::function<bool(const Event&)>& visit);

/// The census of the whole trace. Throws Damaged if any chunk of events is damaged.
Census take_census(const Reader& reader);

}  // namespace lockstep::trace
