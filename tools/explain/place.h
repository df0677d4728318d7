#pragma once

// Which value to explain.

#include "tools/explain/explain.h"
#include "tools/explain/stage.h"

namespace lockstep::explainer {

/// The value that was asked for, or else the worst of `finding`, which may be null. It is a whole pixel or
/// page where only running the step can tell which part differs. Nothing if there is no value to choose.
/// Throws an Error if the question names a place that is not there.
std::optional<Place> choose_place(Stage& stage, const Question& question, const compare::StepResult* finding,
                                  const compare::Policy& policy);

/// The one value of `place` in which two samples are furthest apart, or else its first.
Place narrow(const Place& place, const Sample& expected, const Sample& actual);

/// What the replay saw the engine leave at the place, if it says so.
std::optional<Value> reported_value(const compare::StepResult& finding, const Place& place);

}  // namespace lockstep::explainer
