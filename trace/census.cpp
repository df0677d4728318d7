#include "trace/census.h"

#include <algorithm>
#include <utility>

#include "base/limits.h"
#include "trace/describe.h"

namespace lockstep::trace {
namespace {

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (names.size() < limits::unmodelled_names && std::ranges::find(names, name) == names.end())
    names.push_back(name);
}

}  // namespace

std::map<std::string, uint64_t> Census::launches_by_name() const {
  std::map<std::string, uint64_t> launches;
  for (const KernelCount& row : kernels) {
    uint64_t& count = launches[row.kernel.name];
    count = std::max(count, row.kernel.earlier_launches) + row.launches;
  }
  return launches;
}

void count_event(const Event& event, Totals& totals, uint64_t& frame) {
  if (std::holds_alternative<Resource>(event)) ++totals.resources;
  if (std::holds_alternative<Module>(event)) ++totals.modules;
  if (std::holds_alternative<Kernel>(event)) ++totals.kernels;
  if (const auto* spot = std::get_if<BlindSpot>(&event)) add_once(totals.unmodelled, spot->call);
  const auto* step = std::get_if<Step>(&event);
  if (step == nullptr) return;
  ++totals.steps;
  if (std::exchange(frame, step->frame) != step->frame) ++totals.frames;
  if (std::holds_alternative<Launch>(step->operation)) ++totals.launches;
  if (const auto* call = std::get_if<UnmodelledCall>(&step->operation))
    add_once(totals.unmodelled, call->name);
}

CensusTaker::CensusTaker(Census so_far) : census_(std::move(so_far)) {
  for (uint32_t at = 0; at < census_.modules.size(); ++at) loads_[census_.modules[at].id] = at + 1;
  for (size_t at = 0; at < census_.kernels.size(); ++at) kernel_rows_[census_.kernels[at].kernel.id] = at;
  for (size_t at = 0; at < census_.marks.size(); ++at) mark_rows_[census_.marks[at].name] = at;
}

void CensusTaker::take(const Event& event) {
  count_event(event, census_.totals, census_.frame);
  if (const auto* step = std::get_if<Step>(&event)) {
    take_step(*step);
  } else if (const auto* loaded = std::get_if<Module>(&event)) {
    census_.modules.push_back(*loaded);
    loads_[loaded->id] = census_.modules.size();
  } else if (const auto* kernel = std::get_if<Kernel>(&event)) {
    kernel_rows_[kernel->id] = census_.kernels.size();
    census_.kernels.push_back({.kernel = *kernel, .load = loads_[kernel->module]});
  } else if (const auto* spot = std::get_if<BlindSpot>(&event)) {
    census_.last_blind_spot = *spot;
  }
}

void CensusTaker::take_step(const Step& step) {
  census_.last_blind_spot.reset();
  census_.frames_fall |= step.frame < census_.frames.last;
  census_.steps = {std::min(census_.steps.first, step.number), step.number};
  census_.frames = {std::min(census_.frames.first, step.frame), std::max(census_.frames.last, step.frame)};
  const auto* launch = std::get_if<Launch>(&step.operation);
  const auto row = launch != nullptr ? kernel_rows_.find(launch->kernel) : kernel_rows_.end();
  KernelCount* launched = row != kernel_rows_.end() ? &census_.kernels[row->second] : nullptr;
  if (launched != nullptr) ++launched->launches;
  if (step.varies || step.needs_zeros)
    add_marks(launched != nullptr ? launched->kernel.name : operation_name(step.operation), step);
}

void CensusTaker::add_marks(const std::string& name, const Step& step) {
  const auto [row, is_new] = mark_rows_.try_emplace(name, census_.marks.size());
  if (is_new) census_.marks.push_back({.name = name});
  MarkSummary& marks = census_.marks[row->second];
  if (step.needs_zeros) marks.reading_unwritten.push_back(step.number);
  if (!step.varies) return;
  marks.varying.push_back(step.number);
  marks.worst.differing_bytes = std::max(marks.worst.differing_bytes, step.varies->differing_bytes);
  // As a trace stores it: what is not a magnitude is none.
  if (step.varies->max_abs >= 0) marks.worst.max_abs = std::max(marks.worst.max_abs, step.varies->max_abs);
}

}  // namespace lockstep::trace
