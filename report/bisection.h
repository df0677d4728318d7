#pragma once

// The sentences about what `lockstep bisect` found.

#include <span>

#include "report/wording.h"

namespace lockstep::report {

/// None unless the result is a bisection's.
std::span<const compare::Culprit> culprits_of(const compare::Result& result);

/// Of a run that fails.
std::string bisection_headline(const compare::Bisection& bisection);
/// Why it is blamed, then indented lines: its first bad launch, how that differs, and the command.
Sentences describe_culprit(const compare::Result& result, const compare::Culprit& culprit);
/// The first output that fails, then each culprit, then the suspects.
Sentences describe_bisection(const compare::Result& result);
/// The same without the differences, for a page that shows those itself.
Sentences summarise_culprits(const compare::Result& result);

}  // namespace lockstep::report
