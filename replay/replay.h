#pragma once

#include <functional>

#include "replay/options.h"
#include "replay/result.h"
#include "trace/reader.h"

namespace lockstep::replay {

struct OutputSink;

/// What the caller wants from a replay besides the verdict. The functions are called in the caller's process.
struct Observer {
  /// Called after each selected step, with how many are done and how many there are.
  std::function<void(const compare::StepResult& step, uint64_t done, uint64_t total)> progress;
  /// Called before the first step, for each native file that cannot be used.
  std::function<void(const std::filesystem::path& file, const std::string& reason)> refused;
  /// The most bytes of evidence, golden and actual together, that the result keeps. Only differences that
  /// are not tolerated get any, the earliest first.
  uint64_t evidence_budget = 0;
  const OutputSink* sink = nullptr;
};

/// How a chain may use the CPU fallback.
struct CpuUse {
  KernelNames forced;        ///< These recorded kernels run there even if the engine could run them.
  bool may_run_all = false;  ///< A launch that ran there counts as one that ran on the engine.
};

/// Runs the trace in a worker process and holds each step against its golden. Whatever goes wrong with
/// the engine is part of the result; bad options and a trace that cannot be read throw an Error.
Result replay(const trace::Reader& reader, const Options& options, const Observer& observer = {},
              const CpuUse& cpu = {});

/// The trace's kernels that options.native replaces on options.engine, by mangled name and in order of first
/// launch. Throws Unavailable if the engine has to be asked for its target, and is not there.
std::vector<std::string> replaced_kernels(const trace::Reader& reader, const Options& options);

}  // namespace lockstep::replay
