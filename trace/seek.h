#pragma once

// Reading a trace from the middle. Where it has no checkpoint that holds, all of this starts at its start.

#include <functional>

#include "trace/checkpoint.h"
#include "trace/reader.h"

namespace lockstep::trace {

/// The last checkpoint at a position that is early enough. One counts only if it is valid, and the events
/// before it have their checksums and are the ones that it was made from.
Checkpoint last_checkpoint(const Reader& reader, const std::function<bool(const Position&)>& is_early_enough);
Checkpoint last_checkpoint(const Reader& reader);
Checkpoint checkpoint_before(const Reader& reader, uint64_t step);

/// As Reader::for_each_event(), of the events that follow the checkpoint.
void for_each_event_after(const Reader& reader, const Checkpoint& checkpoint,
                          const std::function<bool(const Event&)>& visit);
/// The checkpoint's own events, then those.
void for_each_event_from(const Reader& reader, const Checkpoint& checkpoint,
                         const std::function<bool(const Event&)>& visit);

/// Of the whole trace. Throws Damaged if any chunk of events is.
Census take_census(const Reader& reader);

}  // namespace lockstep::trace
