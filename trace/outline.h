#pragma once

// An outline is a trace's events without any contents. An extract carries the outline of its source, so
// that the question whether a policy's rule matches anything has the same answer for both.

#include "trace/reader.h"

namespace lockstep::trace {

/// For Header::outline. Past `most_copied_bytes` a long trace is decoded too, which takes less room.
Bytes make_outline(const Reader& reader, uint64_t most_copied_bytes = uint64_t{64} << 20);

/// As Reader::for_each_event(), but of an extract it visits the outline, whose hashes mean nothing.
void for_each_outlined_event(const Reader& reader, const std::function<bool(const Event&)>& visit);

}  // namespace lockstep::trace
