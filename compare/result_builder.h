#pragma once

#include <map>

#include "compare/result.h"

namespace lockstep::compare {

/// Enters judged steps, in order, in the tallies, lists and grid of a result.
class ResultBuilder {
 public:
  explicit ResultBuilder(Findings& result);

  /// `step` counts as so many steps and launches: a native engine's run has one result for all of its steps.
  void add(StepResult step, uint64_t steps = 1, uint64_t launches = 1);
  /// Adds all the steps of another result.
  void add_all(const Findings& later);

 private:
  KernelTally& tally_of(const std::string& kernel);
  uint32_t row_of(const Grid::Row& row);
  void coarsen_grid(uint64_t least_frames_per_column);
  void add_cell(GridCell cell);

  Findings& result_;
  std::map<std::string, size_t> kernels_;
  std::map<std::pair<bool, std::string>, uint32_t> rows_;
  std::map<std::pair<uint64_t, uint32_t>, size_t> cells_;  ///< By frame and row.
};

}  // namespace lockstep::compare
