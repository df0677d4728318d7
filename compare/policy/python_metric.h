#pragma once

// Metrics that a policy names as Python functions. docs/python.md says what they are given.

#include <chrono>
#include <functional>

#include "base/os/worker.h"
#include "compare/policy/policy.h"

namespace lockstep::compare {

/// The Violation::limit of a function that raised an exception, or returned no number.
inline constexpr std::string_view metric_error = "metric_error";

/// As JSON, for the Python package's Layout.
std::string to_python(const image::Layout& layout);

bool has_python_metrics(const Policy& policy);

/// A metric may crash, or end its process with status 0, so work that calls one is done in a Worker. Its task
/// calls answer_with(). await_answer() returns what `work` returned there, throws what it threw, and throws
/// an Error if the worker ends without an answer.
void answer_with(const Worker::Input& input, const std::function<Bytes()>& work);
Bytes await_answer(Worker worker, const Policy& policy, std::chrono::milliseconds limit);

/// Reads each function's source, and tries it in a Worker. Throws an Error unless every function loads, and
/// Unavailable if there is no Python. A policy that names no function needs none.
void load_python_metrics(Policy& policy);

/// Calls each of the rule's functions, and adds those that are out of bounds or fail.
/// `only_changed` is as in MetricOptions.
void add_python_violations(const Rule& rule, const image::Layout& layout, const Contents& contents,
                           bool only_changed, std::vector<Violation>& violations);

}  // namespace lockstep::compare
