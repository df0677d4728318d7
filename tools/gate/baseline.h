#pragma once

#include <map>

#include "tools/gate/result.h"
#include "tools/gate/suite.h"

namespace lockstep::gate {

/// The errors and times that were accepted, by device, run, kernel and output, and the runs of each suite
/// that uses it. It only ever adds to what a policy asks: a mismatch stays one.
class Baseline {
 public:
  using Names = std::set<std::string>;

  /// Empty text is an empty baseline. Throws an Error that names `file`.
  Baseline(const std::string& text, const std::string& file);

  /// Fills in the run's changes, and a shortfall for whatever the two do not both have.
  void judge(RunResult& run, const Margins& margins) const;
  /// The kernels of the run whose mismatches were accepted.
  Names mismatching(const RunResult& run) const;
  /// Takes the run's figures in place of the accepted ones.
  void accept(const RunResult& run);

  /// The accepted runs that the suite had, and that are not among its `runs` now. A suite that has never
  /// updated the baseline may be a renamed one, so it answers for all runs.
  Names runs_that_left(const std::string& suite, const Names& runs) const;
  /// Makes these the suite's runs. Drops and returns those that left it, unless another suite has them.
  Names set_runs(const std::string& suite, const Names& runs);

  std::string text() const;

 private:
  /// An entry that an older version wrote has none.
  struct Pins {
    std::string trace;
    bool poisoned = false;
    OutputFigures outputs;
  };

  struct Entry {
    std::map<std::string, Figures> kernels;
    std::optional<Pins> pins;
  };

  const Entry* find(const RunResult& run) const;

  std::map<std::string, std::map<std::string, Entry>> devices_;
  std::map<std::string, Names> suites_;
};

}  // namespace lockstep::gate
