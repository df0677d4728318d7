#include "tools/gate/figures.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/joined.h"
#include "trace/page.h"

namespace lockstep::gate {
namespace {

void set(Figures& figures, Figure figure, double value) {
  // JSON has no infinity.
  if (value != perfect(figure)) figures[figure] = std::clamp(value, -1e308, 1e308);
}

Figures figures_of(const compare::WorstError& worst) {
  Figures figures;
  set(figures, Figure::non_finite, static_cast<double>(worst.non_finite));
  set(figures, Figure::max_abs, worst.max_abs);
  set(figures, Figure::psnr, worst.psnr);
  if (!worst.measured) set(figures, Figure::untyped_bytes, static_cast<double>(worst.differing_bytes));
  return figures;
}

void add_figures(Figures& figures, const Figures& more) {
  for (const auto& [figure, value] : more) {
    const double before = value_of(figures, figure);
    figures[figure] = figure == Figure::mismatched_bytes ? before + value
                      : figure == Figure::psnr           ? std::min(before, value)
                                                         : std::max(before, value);
  }
}

/// A name that is the same in each launch, and does not depend on which bytes differ.
std::string output_of(const compare::Difference& difference) {
  const bool has_rule = !difference.rule.empty();
  std::string name = difference.readback ? "readback of " + difference.label : difference.label;
  uint64_t start = 0;
  if (!difference.parameters.empty()) {
    // The distance wraps for a pointer above the rule's range, which puts it last.
    const compare::ParameterPointer& pointer =
        *std::ranges::min_element(difference.parameters, {}, [&](const compare::ParameterPointer& one) {
          return std::pair(has_rule ? difference.offset - one.target : 0, one.offset);
        });
    name = fmt::format("parameter {} (byte {} of the block)", pointer.index, pointer.offset);
    start = pointer.target;
  }
  if (!has_rule) return difference.parameters.size() > 1 ? "the memory around " + name : name;
  if (difference.offset > start) name += fmt::format(" from byte {}", difference.offset - start);
  if (!difference.channels.empty())
    name +=
        ", channels " + joined(difference.channels, " ", [](uint32_t nth) { return std::to_string(nth); });
  return name;
}

/// Whether `now` is above `accepted` by more than the margins allow.
bool exceeds(Figure figure, double now, double accepted, const Margins& margins) {
  if (figure == Figure::seconds) return now > accepted * (1 + margins.time) + margins.time_floor;
  if (figure == Figure::psnr) return now > accepted + 20 * std::log10(1 + margins.error);
  const bool is_error =
      figure == Figure::max_abs || figure == Figure::untyped_bytes || figure == Figure::mismatched_bytes;
  return now > accepted * (is_error ? 1 + margins.error : 1);
}

}  // namespace

double perfect(Figure figure) {
  return figure == Figure::psnr ? std::numeric_limits<double>::infinity() : 0;
}

double value_of(const Figures& figures, Figure figure) {
  const auto found = figures.find(figure);
  return found == figures.end() ? perfect(figure) : found->second;
}

std::map<std::string, Figures> figures_of(const replay::Result& result) {
  std::map<std::string, Figures> kernels;
  // A fault leaves no error to measure, so by all other figures it is an improvement.
  std::map<std::string, uint64_t> faulted_frames;
  compare::KernelTally others{.launches = result.steps};
  for (const compare::GridCell& cell : result.grid.cells) {
    const compare::Grid::Row& row = result.grid.rows.at(cell.row);
    if (cell.status == compare::Status::faulted) ++faulted_frames[row.is_kernel ? row.name : ""];
    if (!row.is_kernel) others.worst.add(cell.worst);
  }
  const auto add = [&](const compare::KernelTally& kernel) {
    Figures& figures = kernels[kernel.name] = figures_of(kernel.worst);
    for (const auto& [figure, count] : {std::pair(Figure::mismatched, kernel.launches.mismatched),
                                        {Figure::faulted, faulted_frames[kernel.name]},
                                        {Figure::unchecked, kernel.launches.unchecked},
                                        {Figure::native, kernel.native},
                                        {Figure::on_cpu, kernel.on_cpu}})
      set(figures, figure, static_cast<double>(count));
    if (kernel.timed != 0) set(figures, Figure::seconds, kernel.seconds / kernel.timed);
  };
  for (const compare::KernelTally& kernel : result.kernels) {
    add(kernel);
    others.launches.mismatched -= kernel.launches.mismatched;
    others.launches.unchecked -= kernel.launches.unchecked;
  }
  add(others);
  return kernels;
}

void add_step(OutputFigures& outputs, const compare::StepResult& step) {
  for (const compare::Difference& difference : step.differences) {
    compare::WorstError worst;
    worst.add(difference);
    Figures figures = figures_of(worst);
    // A guessed type may cover only some of the bytes, and a hash says nothing of how many differ.
    if (!difference.tolerated) {
      set(figures, Figure::mismatched_bytes,
          static_cast<double>(difference.differing_bytes + difference.hashed_pages * trace::page_size));
    }
    add_figures(outputs[step.kernel][output_of(difference)], figures);
  }
}

void add_outputs(OutputFigures& outputs, const OutputFigures& more) {
  for (const auto& [kernel, by_output] : more) {
    for (const auto& [output, figures] : by_output) add_figures(outputs[kernel][output], figures);
  }
}

void add_changes(RunResult& run, Change place, const Figures& accepted, const Figures& now,
                 const Margins& margins) {
  for (size_t nth = 0; nth < figure_count; ++nth) {
    const Figure figure = place.figure = static_cast<Figure>(nth);
    place.accepted = value_of(accepted, figure);
    place.now = value_of(now, figure);
    // A time that was taken out of the file is not judged.
    if (figure == Figure::seconds && (place.accepted == 0 || place.now == 0)) continue;
    const bool more_is_better = figure == Figure::psnr || figure == Figure::native;
    const bool rose = exceeds(figure, place.now, place.accepted, margins);
    if (rose || exceeds(figure, place.accepted, place.now, margins))
      (rose == more_is_better ? run.better : run.worse).push_back(place);
  }
}

}  // namespace lockstep::gate
