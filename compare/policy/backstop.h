#pragma once

// What keeps a rule able to fail. Each limit is blind to some errors: one that is relative to the peak misses
// wrong values that are small, and a ratio, a share or a perceptual score misses how large an error is.

#include "compare/policy/policy.h"

namespace lockstep::compare {

/// When the rule needs Metrics::own_size for backstop_violations().
SizeCheck size_check(const Rule& rule);

/// The errors that the rule's limits cannot see.
std::vector<Violation> backstop_violations(const Rule& rule, const OwnSize& sizes);

/// The furthest apart that two finite values of the element can be.
struct Extremes {
  double error = 0;
  double relative_error = 0;
  double steps = 0;
};

Extremes extremes_of(image::Element element);

/// Names a limit of the rule that no values of this element can break; empty if there is none.
std::string void_limit(const Rule& rule, image::Element element);

}  // namespace lockstep::compare
