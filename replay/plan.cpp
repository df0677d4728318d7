#include "replay/plan.h"

#include <algorithm>

#include "base/names.h"
#include "trace/describe.h"

namespace lockstep::replay {
namespace {

compare::Mode choose_mode(const trace::Reader& reader, const Options& options) {
  const trace::Goldens goldens = reader.header().goldens;
  if (goldens == trace::Goldens::steps) return options.mode.value_or(compare::Mode::isolated);
  if (options.mode == compare::Mode::isolated) {
    fail("{} was recorded with --goldens {}, so it replays only chained", reader.file().path().string(),
         to_string(goldens));
  }
  return compare::Mode::chained;
}

/// Regions by their start.
void add_buffer(std::map<uint64_t, Region>& regions, const trace::Resource& buffer) {
  uint64_t start = buffer.address;
  uint64_t end = buffer.address + buffer.size;
  uint64_t buffers = 1;
  auto after = regions.upper_bound(end);
  while (after != regions.begin() && std::prev(after)->second.range.end() >= start) {
    const Region& joined = std::prev(after)->second;
    start = std::min(start, joined.range.start);
    end = std::max(end, joined.range.end());
    buffers += joined.buffers;
    regions.erase(std::prev(after));
  }
  regions.emplace(start, Region{{start, end - start}, buffers});
}

void require_steps(const Plan& plan, const trace::Reader& reader, const Selection& selection) {
  const std::string name = reader.file().path().string();
  if (plan.selected + plan.skipped == 0) {
    if (reader.ending().complete)
      fail("{} holds no steps: its program launched, copied and filled nothing", name);
  } else if (!selection.kernel.empty() && plan.kernels.empty()) {
    fail("no selected launch in {} matches '{}'; `lockstep info` lists its kernels", name, selection.kernel);
  } else if (plan.selected == 0) {
    fail("the selection is empty: {} holds {} steps in {} frames", name, plan.skipped,
         reader.totals().frames);
  }
}

void note_missing(const char* unit, const Range& asked, const Range& held, Plan& plan) {
  if (asked == Range() || plan.selected == 0) return;
  if (asked.first < held.first || (asked.last != Range().last && asked.last > held.last)) {
    plan.shortfalls.push_back(
        fmt::format("{} {} were asked for, and the trace holds {}", unit, to_string(asked), to_string(held)));
  }
}

}  // namespace

std::optional<compare::StepResult> StepFilter::next(const trace::Step& step, const trace::State& state) {
  compare::StepResult result{.step = step.number,
                             .frame = step.frame,
                             .operation = operation_name(step.operation),
                             .label = step.label};
  result.varies_on_reference = step.varies;
  bool wanted = selection_.kernel.empty();
  if (const auto* launch = std::get_if<trace::Launch>(&step.operation)) {
    result.kernel = state.kernel(launch->kernel).name;
    const auto [progress, is_new] = kernels_.try_emplace(result.kernel);
    if (is_new) progress->second.selected = wanted || kernel_matches(selection_.kernel, result.kernel);
    wanted = progress->second.selected;
    uint64_t& launches = progress->second.launches;
    launches = std::max(launches, state.kernel(launch->kernel).earlier_launches) + 1;
    result.launch = launches;
  } else if (goldens_ == trace::Goldens::readbacks && trace::is_readback(step.operation)) {
    // Nothing else can vouch for a launch, and any later one may be the first to show its fault.
    if (has_selected_) return result;
  }
  if (const NativeRun* run = runs_ != nullptr ? runs_->holding(step.number) : nullptr) {
    if (!run->selected || step.number != run->steps.last) return std::nullopt;
    result.kernel = run->name;
    result.launch = run->number;
  } else if (!wanted || !selection_.steps.contains(step.number) || !selection_.frames.contains(step.frame)) {
    return std::nullopt;
  }
  has_selected_ = true;
  return result;
}

Plan make_plan(const trace::Reader& reader, const Options& options) {
  Plan plan{.mode = choose_mode(reader, options), .runs = NativeRuns(reader, options)};
  std::map<uint64_t, Region> regions;
  trace::State state;
  StepFilter filter(options.selection, reader.header().goldens, &plan.runs);
  std::optional<trace::BlindSpot> last_blind_spot;
  Range steps{UINT64_MAX, 0};
  Range frames = steps;
  reader.for_each_event([&](const trace::Event& event) {
    try {
      state.apply(event);
    } catch (const Error& error) {
      fail("{} is damaged: {}", reader.file().path().string(), error.what());
    }
    const auto* resource = std::get_if<trace::Resource>(&event);
    if (resource != nullptr && resource->kind == trace::ResourceKind::buffer) add_buffer(regions, *resource);
    const auto* step = std::get_if<trace::Step>(&event);
    if (const auto* spot = std::get_if<trace::BlindSpot>(&event)) last_blind_spot = *spot;
    if (step == nullptr) return true;
    last_blind_spot.reset();
    steps = {std::min(steps.first, step->number), step->number};
    frames = {std::min(frames.first, step->frame), std::max(frames.last, step->frame)};
    const NativeRun* run = plan.runs.holding(step->number);
    if (const std::optional<compare::StepResult> named = filter.next(*step, state)) {
      if (plan.selected++ == 0) plan.first_step = run != nullptr ? run->steps.first : step->number;
      plan.last_step = step->number;
      if (named->launch != 0) plan.kernels.insert(named->kernel);
    } else if (run == nullptr || !run->selected) {
      ++plan.skipped;
    }
    return true;
  });
  require_steps(plan, reader, options.selection);
  for (const auto& [id, kernel] : state.kernels()) plan.all_kernels.insert(kernel.name);
  if (plan.mode == compare::Mode::chained) plan.kernels = plan.all_kernels;
  note_missing("steps", options.selection.steps, steps, plan);
  note_missing("frames", options.selection.frames, frames, plan);
  // No step follows it, but what the program did after it may not have been recorded at all.
  if (last_blind_spot) plan.shortfalls.push_back(explain(*last_blind_spot));
  for (const auto& [start, region] : regions) plan.regions.push_back(region);
  return plan;
}

}  // namespace lockstep::replay
