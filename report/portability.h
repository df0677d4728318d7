#pragma once

// Which of a trace's launches other engines than NVIDIA's can run, in words.

#include "report/wording.h"
#include "trace/summary.h"

namespace lockstep::report {

/// For the column of `info`, as in "yes".
const char* describe_ptx(trace::PtxMatch match);

/// The share of launches that can leave NVIDIA, and what would mend the rest. Empty if there is no launch.
Sentences describe_portability(const trace::Summary& summary, bool was_verified);

}  // namespace lockstep::report
