#pragma once

// Metrics that a policy names as Python functions. docs/python.md says what they are given.

#include <chrono>
#include <functional>

#include "compare/policy/policy.h"

namespace lockstep::compare {

/// The Violation::limit of a function that raised an exception, or returned no number.
inline constexpr std::string_view metric_error = "metric_error";

/// As JSON, for the Python package's Layout.
std::string to_python(const image::Layout& layout);

bool has_python_metrics(const Policy& policy);

/// Does work that calls the policy's functions in a Worker: one of them may crash, or end its process with
/// status 0. Either is an Error here, and so is what `work` throws.
Bytes run_apart(const Policy& policy, std::chrono::milliseconds limit, const std::function<Bytes()>& work);

/// Throws an Error unless every function loads, and Unavailable if there is no Python. Python runs in a
/// Worker, and only if the policy names a function.
void require_python_metrics(const Policy& policy);

/// Calls each of the rule's functions, and adds those that are out of bounds or fail.
/// `only_changed` is as in MetricOptions.
void add_python_violations(const Rule& rule, const image::Layout& layout, const Contents& contents,
                           bool only_changed, std::vector<Violation>& violations);

}  // namespace lockstep::compare
