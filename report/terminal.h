#pragma once

// Reports for people. Text from a trace never reaches the terminal unescaped.

#include "compare/result.h"
#include "trace/summary.h"

namespace lockstep::report {

struct Style {
  bool colour = false;
};

/// The verdict, the first bad step, then a row for each kernel.
std::string to_text(const compare::Result& result, const Style& style);
std::string to_text(const trace::Summary& summary);

/// As in "1.5 MiB".
std::string human_bytes(uint64_t bytes);
/// As in "1 step" and "2 launches".
std::string counted(uint64_t count, const std::string& noun);

}  // namespace lockstep::report
