#pragma once

#include "report/report.h"
#include "tools/gate/result.h"

namespace lockstep::report {

/// Takes buffer contents and code out of a result, so that no report made from it can hold any.
/// Verdict, names, counts and positions stay.
///
/// A field is treated by its type unless redact.cpp names it, so a new one is safe: text goes unless it is a
/// kernel's name, bytes and hashes go, and a real number is rounded. Integers stay.
void redact(compare::FileResult& result);
void redact(replay::Result& result);
void redact(tools::Bisection& result);
void redact(explainer::Result& result);
void redact(gate::RunResult& run);

/// Only the rounding, for a baseline, which holds names and figures.
void round_figures(gate::RunResult& run);

}  // namespace lockstep::report
