#pragma once

// An outline is a trace's events without any contents. An extract carries the outline of its source, so
// that the question whether a policy's rule matches anything has the same answer for both.

#include "trace/reader.h"

namespace lockstep::trace {

/// Makes a Header::outline. To save time on a long trace, compact chunks of events are copied as they are,
/// until the outline has `most_copied_bytes`.
Bytes make_outline(const Reader& reader, uint64_t most_copied_bytes = uint64_t{64} << 20);

/// Visits the trace's events or, if it is an extract, those of its outline, whose hashes mean nothing.
void for_each_outlined_event(const Reader& reader, const std::function<bool(const Event&)>& visit);

}  // namespace lockstep::trace
