#pragma once

#include <chrono>
#include <filesystem>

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
};

/// Runs the trace in a worker process and holds each step against its golden. Whatever goes wrong with
/// the engine is part of the result; bad options and a trace that cannot be read throw an Error.
compare::Result replay(const trace::Reader& reader, const Options& options);

}  // namespace lockstep::replay
