#pragma once

// What `record --verify` has marked, in words.

#include <string>

#include "trace/event.h"

namespace lockstep::trace {

/// "in up to 4 bytes, by up to 0.5"
std::string describe(const Variation& variation);

inline constexpr const char* reads_unwritten = "reads memory that nothing has written";

}  // namespace lockstep::trace
