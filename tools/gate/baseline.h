#pragma once

#include <map>

#include "tools/gate/result.h"
#include "tools/gate/suite.h"

namespace lockstep::gate {

/// The errors and times that were accepted, by device, run and kernel. It only ever adds to what a policy
/// asks: a mismatch stays one.
class Baseline {
 public:
  /// Empty text is an empty baseline. Throws an Error that names `file`.
  Baseline(const std::string& text, const std::string& file);

  /// Fills in the run's changes, and a shortfall for whatever the two do not both have.
  void judge(RunResult& run, const Margins& margins) const;
  /// Takes the run's figures in place of the accepted ones.
  void accept(const RunResult& run);
  std::string text() const;

 private:
  using Figures = std::map<std::string, double>;
  using Kernels = std::map<std::string, Figures>;

  static Kernels figures_of(const replay::Result& result);

  std::map<std::string, std::map<std::string, Kernels>> devices_;
};

}  // namespace lockstep::gate
