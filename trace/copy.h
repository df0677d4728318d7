#pragma once

// For making one trace out of another.

#include "trace/reader.h"
#include "trace/writer.h"

namespace lockstep::trace {

/// The pages whose data a trace must hold for this event.
std::vector<Hash> pages_needed(const Event& event, Goldens goldens);

/// Copies the event's pages, as far as `from` holds them, and then the event. Pages are not compressed again.
void copy_event(const Reader& from, const Event& event, Writer& to);
void copy_calls(const Reader& from, Writer& to);

}  // namespace lockstep::trace
