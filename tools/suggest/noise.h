#pragma once

#include "compare/result.h"

namespace lockstep::tools {

/// The errors that one rule has met, and limits that allow errors of their kind on another input.
class Noise {
 public:
  /// For a difference under a rule that `measures_only`.
  void add(const compare::Difference& difference);

  uint64_t steps() const { return steps_; }
  const compare::WorstError& worst() const { return worst_; }
  /// Why rounding cannot explain the errors; empty if it can.
  const std::string& unexplained() const { return unexplained_; }
  /// Lines of a rule.
  std::string limits() const;

 private:
  uint64_t steps_ = 0;
  compare::WorstError worst_;
  std::string unexplained_;

  // What the limits allow, with their room.
  double abs_ = 0;
  double rmse_ = 0;
  double abs_of_largest_ = 0;
  double rmse_of_largest_ = 0;
  uint64_t most_steps_ = 0;

  bool scales_ = true;        ///< The errors grow with the data, and its largest value stands for its size.
  bool counts_steps_ = true;  ///< The type is so coarse that errors are a few steps even near zero.
};

}  // namespace lockstep::tools
