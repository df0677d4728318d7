#include "compare/ledger.h"

#include <algorithm>
#include <utility>

namespace lockstep::compare {
namespace {

void add_to(Tally& tally, const StepResult& step) {
  ++(step.status == Status::unchecked ? tally.unchecked : tally.checked);
  if (step.is_mismatch()) ++tally.mismatched;
  if (step.status == Status::tolerated) ++tally.tolerated;
}

}  // namespace

void Ledger::add(StepResult step) {
  const WorstError worst = step.worst();
  add_to(result_.steps, step);
  add_to_grid(step, worst);
  if (step.varies_on_reference) ++result_.vary_on_reference;
  if (step.launch != 0) {
    const auto [row, is_new] = kernels_.try_emplace(step.kernel, result_.kernels.size());
    if (is_new) result_.kernels.push_back({.name = step.kernel});
    KernelTally& kernel = result_.kernels[row->second];
    add_to(kernel.launches, step);
    kernel.worst.add(worst);
    if (step.native) ++kernel.native;
    if (!step.fallback.empty()) ++kernel.fallbacks;
    if (!step.on_cpu.empty()) ++kernel.on_cpu;
    if (step.seconds) ++kernel.timed;
    kernel.seconds += step.seconds.value_or(0);
    kernel.approximations.insert(step.approximations.begin(), step.approximations.end());
  }
  if (step.status == Status::matched) return;
  std::vector<StepResult>& findings = step.is_mismatch() ? result_.mismatches
                                      : step.passed()    ? result_.tolerated
                                                         : result_.unchecked;
  if (findings.size() < Result::findings_kept) findings.push_back(std::move(step));
}

void Ledger::add_to_grid(const StepResult& step, const WorstError& worst) {
  Grid& grid = result_.grid;
  const bool is_kernel = step.launch != 0;
  const std::string& name = is_kernel ? step.kernel : step.operation;
  const auto [row, is_new] = rows_.try_emplace({is_kernel, name}, grid.rows.size());
  if (is_new) grid.rows.push_back({name, is_kernel});
  add_cell({row->second, step.frame, step.status, step.step, 1, worst});
  // Once there is a single column, merging gains nothing.
  while (grid.cells.size() > Grid::most_cells &&
         cells_.begin()->first.first != cells_.rbegin()->first.first &&
         grid.frames_per_column <= UINT64_MAX / 2) {
    grid.frames_per_column *= 2;
    cells_.clear();
    for (const GridCell& cell : std::exchange(grid.cells, {})) add_cell(cell);
  }
}

void Ledger::add_cell(GridCell cell) {
  Grid& grid = result_.grid;
  if (cell.frame != 0) cell.frame = round_down(cell.frame - 1, grid.frames_per_column) + 1;
  const auto [entry, is_new] = cells_.try_emplace({cell.frame, cell.row}, grid.cells.size());
  if (is_new) {
    grid.cells.push_back(cell);
    return;
  }
  GridCell& merged = grid.cells[entry->second];
  if (is_worse(cell.status, merged.status)) {
    merged.status = cell.status;
    merged.step = cell.step;
  }
  merged.steps += cell.steps;
  merged.worst.add(cell.worst);
}

}  // namespace lockstep::compare
