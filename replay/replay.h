#pragma once

#include <chrono>
#include <filesystem>
#include <functional>

#include "compare/policy.h"
#include "compare/result.h"
#include "trace/reader.h"

namespace lockstep::replay {

/// The steps to judge.
struct Selection {
  Range steps;
  Range frames;
  std::string kernel;  ///< A pattern; if there is one, only launches that match it.
};

struct Options {
  std::string engine = "cuda";
  std::string library;
  /// By default isolated where the trace's goldens allow it, and chained elsewhere.
  std::optional<compare::Mode> mode;
  Selection selection;
  std::filesystem::path native;
  bool require_native = false;
  bool relocate = false;
  std::chrono::milliseconds time_limit = std::chrono::minutes(1);  ///< For one step.
  compare::Policy policy;
  /// The most bytes of evidence, golden and actual together, that the result keeps. Only differences that
  /// are not tolerated get any, the earliest first.
  uint64_t evidence_budget = 0;
  /// Called in the caller's process after each selected step, with how many are done and how many there are.
  std::function<void(const compare::StepResult& step, uint64_t done, uint64_t total)> progress;
};

/// Runs the trace in a worker process and holds each step against its golden. Whatever goes wrong with
/// the engine is part of the result; bad options and a trace that cannot be read throw an Error.
compare::Result replay(const trace::Reader& reader, const Options& options);

}  // namespace lockstep::replay
