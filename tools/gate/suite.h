#pragma once

// What a gate runs. docs/ci.md is the reference.

#include "replay/options.h"

namespace lockstep::gate {

/// By how much a figure may pass its baseline.
struct Margins {
  double error = 0;  ///< As a share of the accepted figure, like the next.
  double time = 0.25;
  double time_floor = 0;  ///< In seconds for each launch, on top of that.
};

struct SuiteRun {
  std::string name;  ///< Unique in its suite.
  std::filesystem::path trace;
  std::filesystem::path policy;
  replay::Options options;  ///< Without the policy, which is read when the run starts.
  std::string known_failure;
  bool allow_other_goldens = false;
  Margins margins;
};

struct Suite {
  std::filesystem::path file;
  std::string text;
  std::vector<SuiteRun> runs;

  /// The files and folders that it reads, itself included.
  std::vector<std::string> inputs() const;
};

/// Throws an Error that starts "FILE:LINE: ".
Suite load_suite(const std::filesystem::path& file);

}  // namespace lockstep::gate
