#pragma once

#include "replay/replay.h"
#include "tools/gate/baseline.h"
#include "tools/gate/schedule.h"

namespace lockstep::gate {

/// A shard's results, and what merging needs to know.
struct Share {
  SuiteResult result;
  /// Of each of result.runs.
  std::vector<uint64_t> positions;  ///< In the suite.
  std::vector<Margins> margins;
  uint64_t total_runs = 0;
  Hash inputs;                          ///< Of the suite, its traces, policies, shims and native kernels.
  std::optional<std::string> baseline;  ///< Its text.
  std::string suite_in_baseline;        ///< The suite's path from the baseline's folder.
  bool redacted = false;
};

struct Options {
  Shard shard;
  uint64_t evidence_budget = 0;
  bool meets_baseline = false;  ///< If so, each trace is read once more, for its fingerprint.
  /// Called before each run, which it may give a progress function.
  std::function<void(const SuiteRun&, replay::Observer&)> starting;
  /// Called after each run with its position in the result, before its evidence is dropped.
  std::function<void(size_t, const RunResult&)> finished;
};

/// Runs a shard's part of the suite. A run whose input cannot be read has an `error`, and the others go on.
Share run_suite(const Suite& suite, const Options& options);

/// The result that one machine would have had, from the JSON of every shard. Throws an Error when a shard is
/// missing, repeated, unfinished, or of other inputs.
Share merge(const std::vector<std::string>& files);

// One of the next two completes the verdict. `file` is the baseline's name, for messages.

/// Holds each whole run against its known failure, and against share.baseline if there is one.
void judge(Share& share, const std::string& file);

/// Returns the text of share.baseline, once it accepts every run that is complete and within its policy, or a
/// known failure. The share must be the whole suite.
std::string update_baseline(Share& share, const std::string& file);

}  // namespace lockstep::gate
