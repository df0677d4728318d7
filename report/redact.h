#pragma once

#include "compare/suite_result.h"

namespace lockstep::report {

/// Takes buffer contents and code out of a result, so that no report made from it can hold any.
/// Verdict, names, counts and positions stay.
void redact(compare::Result& result);
void redact(compare::RunResult& run);

}  // namespace lockstep::report
