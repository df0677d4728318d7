#pragma once

#include "report/report.h"
#include "tools/gate/result.h"

namespace lockstep::report {

/// Takes buffer contents and code out of a result, so that no report made from it can hold any.
/// Verdict, names, counts and positions stay.
void redact(compare::FileResult& result);
void redact(replay::Result& result);
void redact(tools::Bisection& result);
void redact(gate::RunResult& run);

}  // namespace lockstep::report
