#include "compare/result_builder.h"

#include <algorithm>
#include <boost/pfr/core.hpp>
#include <tuple>
#include <utility>

namespace lockstep::compare {
namespace {

void add_to(Tally& tally, const StepResult& step, uint64_t count) {
  (step.status == Status::unchecked ? tally.unchecked : tally.checked) += count;
  if (step.is_mismatch()) tally.mismatched += count;
  if (step.status == Status::tolerated) tally.tolerated += count;
  if (!step.is_mismatch()) return;
  if (step.source == ErrorSource::own) tally.sources.own += count;
  if (step.source == ErrorSource::inputs) tally.sources.inputs += count;
  if (step.source == ErrorSource::earlier) tally.sources.earlier += count;
}

/// With the same status, a step that makes its error is worse than one that may inherit a larger.
bool is_worse(const GridCell& cell, const GridCell& than) {
  const auto harm = [](const GridCell& of) {
    return std::tuple(of.waived, of.source == ErrorSource::own, of.source != ErrorSource::earlier,
                      of.worst.non_finite, of.worst.max_abs, of.worst.differing_bytes);
  };
  return cell.status != than.status ? compare::is_worse(cell.status, than.status) : harm(cell) > harm(than);
}

/// Goes through a tally field by field, so that a new count needs no line here.
template <class Value>
void merge(Value& total, const Value& more) {
  if constexpr (std::is_same_v<Value, WorstError>) {
    total.add(more);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    if (total.empty()) total = more;
  } else if constexpr (std::is_arithmetic_v<Value>) {
    total += more;
  } else if constexpr (std::is_aggregate_v<Value>) {
    boost::pfr::for_each_field(
        total, [&](auto& field, auto nth) { merge(field, boost::pfr::get<decltype(nth)::value>(more)); });
  } else {
    total.insert(more.begin(), more.end());
  }
}

}  // namespace

ResultBuilder::ResultBuilder(Findings& result) : result_(result) {
  for (const KernelTally& kernel : std::exchange(result.kernels, {})) tally_of(kernel.name) = kernel;
  for (const Grid::Row& row : std::exchange(result.grid.rows, {})) row_of(row);
  for (const GridCell& cell : std::exchange(result.grid.cells, {})) add_cell(cell);
}

void ResultBuilder::add(StepResult step, uint64_t steps, uint64_t launches) {
  const WorstError worst = step.worst();
  add_to(result_.steps, step, steps);
  const bool is_kernel = step.launch != 0;
  add_cell({row_of({step.name(), is_kernel}), step.frame, step.status, step.step, steps, worst, step.source,
            step.waived});
  coarsen_grid(1);
  if (step.varies_on_reference) ++result_.vary_on_reference;
  if (is_kernel) {
    KernelTally& kernel = tally_of(step.kernel);
    add_to(kernel.launches, step, launches);
    kernel.worst.add(worst);
    if (step.native) kernel.native += launches;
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
  if (findings.size() < Findings::findings_kept) findings.push_back(std::move(step));
}

void ResultBuilder::add_all(const Findings& later) {
  merge(result_.steps, later.steps);
  result_.vary_on_reference += later.vary_on_reference;
  for (const KernelTally& more : later.kernels) merge(tally_of(more.name), more);
  for (const auto findings : {&Findings::mismatches, &Findings::unchecked, &Findings::tolerated}) {
    for (const StepResult& step : later.*findings) {
      if ((result_.*findings).size() < Findings::findings_kept) (result_.*findings).push_back(step);
    }
  }
  for (const Grid::Row& row : later.grid.rows) row_of(row);
  for (GridCell cell : later.grid.cells) {
    cell.row = row_of(later.grid.rows.at(cell.row));
    add_cell(cell);
  }
  coarsen_grid(later.grid.frames_per_column);
}

KernelTally& ResultBuilder::tally_of(const std::string& kernel) {
  const auto [row, is_new] = kernels_.try_emplace(kernel, result_.kernels.size());
  if (is_new) result_.kernels.push_back({.name = kernel});
  return result_.kernels[row->second];
}

uint32_t ResultBuilder::row_of(const Grid::Row& row) {
  const auto [entry, is_new] = rows_.try_emplace({row.is_kernel, row.name}, result_.grid.rows.size());
  if (is_new) result_.grid.rows.push_back(row);
  return entry->second;
}

void ResultBuilder::coarsen_grid(uint64_t least_frames_per_column) {
  Grid& grid = result_.grid;
  // Once there is a single column, merging gains nothing.
  const auto is_too_fine = [&] {
    return grid.frames_per_column < least_frames_per_column ||
           (grid.cells.size() > Grid::most_cells &&
            cells_.begin()->first.first != cells_.rbegin()->first.first);
  };
  while (is_too_fine() && grid.frames_per_column <= UINT64_MAX / 2) {
    grid.frames_per_column *= 2;
    cells_.clear();
    for (const GridCell& cell : std::exchange(grid.cells, {})) add_cell(cell);
  }
}

void ResultBuilder::add_cell(GridCell cell) {
  Grid& grid = result_.grid;
  if (cell.frame != 0) cell.frame = round_down(cell.frame - 1, grid.frames_per_column) + 1;
  const auto [entry, is_new] = cells_.try_emplace({cell.frame, cell.row}, grid.cells.size());
  if (is_new) {
    grid.cells.push_back(cell);
    return;
  }
  GridCell& merged = grid.cells[entry->second];
  cell.steps = merged.steps += cell.steps;
  if (is_worse(cell, merged)) merged = cell;
}

}  // namespace lockstep::compare
