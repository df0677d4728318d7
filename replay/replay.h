#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>

#include "compare/policy/policy.h"
#include "compare/result.h"
#include "trace/reader.h"

namespace lockstep::replay {

/// The steps to judge.
struct Selection {
  Range steps;
  Range frames;
  std::string kernel;  ///< A pattern; if there is one, only launches that match it.
};

struct OutputSink;

struct Options {
  std::string engine = "cuda";
  std::string library;
  /// By default isolated where the trace's goldens allow it, and chained elsewhere.
  std::optional<compare::Mode> mode;
  Selection selection;
  std::filesystem::path native;
  /// If there is one, only kernels of these (mangled) names are replaced. The others are no fallbacks.
  std::optional<std::set<std::string>> native_kernels;
  bool native_fp8 = false;       ///< Prefer the folder's TARGET-fp8/.
  bool native_accuracy = false;  ///< Use the tree under the folder's accuracy/.
  /// Names the subfolder, in place of the device's architecture.
  std::string native_target;
  bool require_native = false;
  bool require_engine = true;       ///< A chain whose launches all ran on cpu instead cannot pass.
  bool allow_gfx_override = false;  ///< As in engine::Settings.
  bool relocate = false;
  /// Recorded kernels that a chain runs on the cpu engine, even if its own engine could run them.
  std::set<std::string> cpu_kernels;
  bool outputs_only = false;  ///< Set these two through judging_outputs().
  std::string output_kernel;
  uint32_t repeat = 1;
  bool poison = false;  ///< Fill what nothing has written with 0xff, not zeros.
  const OutputSink* sink = nullptr;
  std::chrono::milliseconds time_limit = std::chrono::minutes(1);  ///< For one step.
  compare::Policy policy;
  /// The most bytes of evidence, golden and actual together, that the result keeps. Only differences that
  /// are not tolerated get any, the earliest first.
  uint64_t evidence_budget = 0;
  /// Called in the caller's process after each selected step, with how many are done and how many there are.
  std::function<void(const compare::StepResult& step, uint64_t done, uint64_t total)> progress;
  /// Called in the caller's process before the first step, for each native file that cannot be used.
  std::function<void(const std::filesystem::path& file, const std::string& reason)> refused;
};

/// Runs the trace in a worker process and holds each step against its golden. Whatever goes wrong with
/// the engine is part of the result; bad options and a trace that cannot be read throw an Error.
compare::Result replay(const trace::Reader& reader, const Options& options);

/// The trace's kernels that options.native replaces on options.engine, by mangled name and in order of first
/// launch. Throws Unavailable if the engine has to be asked for its target, and is not there.
std::vector<std::string> replaced_kernels(const trace::Reader& reader, const Options& options);

}  // namespace lockstep::replay
