#pragma once

#include <algorithm>
#include <tuple>

#include "compare/result.h"
#include "engine/engine.h"

namespace lockstep::replay {

/// Launches of a kernel that did not run where they were meant to, skipped ones in a chain included.
struct Fallback {
  std::string kernel;
  std::string reason;  ///< Of the first such launch.
  uint64_t launches = 0;
};

/// Adds its launches to those of its kernel, whose first reason stays.
inline void add_fallback(std::vector<Fallback>& fallbacks, const Fallback& fallback) {
  const auto known = std::ranges::find(fallbacks, fallback.kernel, &Fallback::kernel);
  if (known == fallbacks.end()) return fallbacks.push_back(fallback);
  known->launches += fallback.launches;
}

/// A kernel that --skip-kernel left out, with its launches in the whole trace.
struct SkippedKernel {
  std::string name;
  uint64_t launches = 0;
};

/// A step that did not give the same result in every run.
struct Flaky {
  uint64_t step = 0;
  std::string name;  ///< As compare::StepResult::name().
  uint32_t outcomes = 0;
  uint32_t mismatched_runs = 0;
};

/// How many pages were read. A step whose hashes match is compared without reading any.
struct Reads {
  uint64_t read_back = 0;  ///< From the engine, to compare.
  uint64_t goldens = 0;    ///< Decompressed from the trace, to compare.
  uint64_t inputs = 0;     ///< Decompressed for the engine: modules, uploads and states to start from.

  void operator+=(const Reads& more) {
    read_back += more.read_back;
    goldens += more.goldens;
    inputs += more.inputs;
  }
};

/// How a trace was replayed. When shards are merged, a field keeps the first part's value unless
/// tools/gate/merge.cpp says otherwise.
struct RunInfo {
  std::string trace;
  trace::Goldens goldens = trace::Goldens::steps;
  trace::Device recorded_on;

  std::string engine;
  engine::Description ran_on;
  std::string engine_problem;  ///< Why the engine did not start at all.
  compare::Mode mode = compare::Mode::isolated;
  bool poisoned = false;
  uint64_t moved = 0;  ///< Address ranges, variables, functions and handles that were relocated.
  Reads pages;

  std::vector<Fallback> fallbacks;  ///< From a native kernel to the recorded one.
  std::vector<Fallback> on_cpu;     ///< From the engine to the cpu engine.
  std::vector<SkippedKernel> skipped_kernels;

  uint32_t runs = 1;         ///< Each step's result is its worst of them.
  std::vector<Flaky> flaky;  ///< In order.
};

struct Result : compare::Findings, RunInfo {
  using Bases = std::tuple<compare::Findings, RunInfo>;
};

}  // namespace lockstep::replay
