#pragma once

#include <map>

#include "compare/result.h"

namespace lockstep::compare {

/// Enters judged steps, in order, in a Result's tallies, findings and grid.
class Ledger {
 public:
  explicit Ledger(Result& result) : result_(result) {}

  void add(StepResult step);

 private:
  void add_to_grid(const StepResult& step, const WorstError& worst);
  void add_cell(GridCell cell);

  Result& result_;
  std::map<std::string, size_t> kernels_;
  std::map<std::pair<bool, std::string>, uint32_t> rows_;
  std::map<std::pair<uint64_t, uint32_t>, size_t> cells_;  ///< By frame and row.
};

}  // namespace lockstep::compare
