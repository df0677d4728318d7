#include "replay/plan.h"

#include <algorithm>
#include <utility>

#include "base/names.h"
#include "trace/describe.h"
#include "trace/seek.h"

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
void add_buffer(std::map<uint64_t, Region>& regions, const trace::Resource& buffer, Range made) {
  uint64_t start = buffer.address;
  uint64_t end = buffer.address + buffer.size;
  auto after = regions.upper_bound(end);
  while (after != regions.begin() && std::prev(after)->second.range.end() >= start) {
    const Region& joined = std::prev(after)->second;
    start = std::min(start, joined.range.start);
    end = std::max(end, joined.range.end());
    made.first = std::min(made.first, joined.made.first);
    regions.erase(std::prev(after));
  }
  regions.emplace(start, Region{{start, end - start}, buffer.id, made});
}

void require_steps(const Plan& plan, const trace::Reader& reader, const Selection& selection) {
  const std::string name = reader.file().path().string();
  if (plan.selected == 0 && plan.skipped != 0 && !reader.damage().empty())
    throw trace::Damaged(reader.damage());
  if (plan.selected + plan.skipped == 0) {
    if (reader.ending().complete)
      fail("{} holds no steps: its program launched, copied and filled nothing", name);
  } else if (!selection.kernels.only.empty() && plan.kernels.empty()) {
    fail("no selected launch in {} matches '{}'; `lockstep info` lists its kernels", name,
         to_string(selection.kernels));
  } else if (plan.selected == 0) {
    fail("the selection is empty: {} holds {} steps in {} frames", name, plan.skipped,
         reader.totals().frames);
  }
}

void note_missing(const compare::OutOfRange& range, Plan& plan) {
  const auto& [of_frames, asked, held] = range;
  if (asked == Range() || plan.selected == 0) return;
  if (asked.first < held.first || (asked.last != Range().last && asked.last > held.last))
    plan.shortfalls.emplace_back(range);
}

/// One pattern of several may be misspelt, and its kernels would go unchecked.
void note_kernel_filter(const Options& options, const trace::Census& whole, Plan& plan) {
  const KernelFilter& filter = options.selection.kernels;
  const std::vector<std::string>& patterns = options.outputs_only ? options.output_kernels : filter.only;
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const std::string& name) { return kernel_matches(pattern, name); };
    if (patterns.size() > 1 && std::ranges::none_of(plan.all_kernels, matches) &&
        std::ranges::none_of(plan.runs.engines(), matches))
      plan.shortfalls.push_back(
          compare::plain("no kernel matches '{}'; `lockstep info` lists them", pattern));
  }
  if (filter.skipped.empty()) return;
  for (const trace::KernelCount& row : whole.kernels) {
    if (row.launches != 0 && filter.skips(row.kernel.name))
      plan.skipped_kernels[row.kernel.name] += row.launches;
  }
  if (plan.kernels.empty()) plan.shortfalls.emplace_back(compare::NoLaunchLeft());
}

void apply(const trace::Reader& reader, const trace::Event& event, trace::State& state) {
  try {
    state.apply(event);
  } catch (const Error& error) {
    fail<trace::Damaged>("{} is damaged: {}", reader.file().path().string(), error.what());
  }
}

/// The census of the whole trace, once the events after the checkpoint have been validated.
trace::Census finish_census(const trace::Reader& reader, const trace::Checkpoint& last) {
  trace::State state;
  for (const trace::Event& event : last.events) state.apply(event);
  trace::CensusTaker taker(last.census);
  for_each_event_after(reader, last, [&](const trace::Event& event) {
    apply(reader, event, state);
    taker.take(event);
    return true;
  });
  return taker.census();
}

/// Fills in the regions and what is selected, and returns the census of the whole trace. It leaps to `last`
/// once nothing more can be selected.
trace::Census survey(const trace::Reader& reader, const Selection& selection, const trace::Checkpoint& last,
                     Plan& plan) {
  std::map<uint64_t, Region> regions;
  trace::State state;
  trace::CensusTaker taker(plan.start.census);
  const auto take = [&](const trace::Event& event) {
    apply(reader, event, state);
    const auto* resource = std::get_if<trace::Resource>(&event);
    if (resource == nullptr || resource->kind != trace::ResourceKind::buffer) return;
    const uint64_t after = taker.census().steps.last;
    add_buffer(regions, *resource, {plan.start.is_start() ? after : 0, after});
  };
  for (const trace::Event& event : plan.start.events) take(event);

  StepFilter filter(selection, reader.header().goldens, &plan.runs, plan.start.census);
  uint64_t selected_steps = 0;
  // Launches since the last selected step. In a chain they run if another follows.
  std::map<trace::KernelId, trace::ModuleId> pending;
  const bool starts_from_golden = reader.header().goldens == trace::Goldens::steps;
  std::optional<trace::Census> whole;
  for_each_event_after(reader, plan.start, [&](const trace::Event& event) {
    take(event);
    taker.take(event);
    const auto* step = std::get_if<trace::Step>(&event);
    if (step == nullptr) return true;
    const NativeRun* run = plan.runs.holding(step->number);
    const std::optional<compare::StepResult> named = filter.next(*step, state);
    const auto* launch = std::get_if<trace::Launch>(&step->operation);
    const bool is_in_chain =
        plan.mode == compare::Mode::chained && (plan.selected != 0 || !starts_from_golden);
    if (launch != nullptr && run == nullptr && (named || is_in_chain))
      pending[launch->kernel] = state.kernel(launch->kernel).module;
    if (named) {
      plan.launched.merge(std::exchange(pending, {}));
      if (plan.selected++ == 0) plan.first_step = run != nullptr ? run->steps.first : step->number;
      plan.last_step = step->number;
      if (named->launch != 0) plan.kernels.insert(named->kernel);
    }
    if (named || (run != nullptr && run->selected)) ++selected_steps;
    const bool past_steps = step->number >= selection.steps.last;
    if (step->number >= last.position.last_step || (!past_steps && step->frame <= selection.frames.last))
      return true;
    if (!whole) whole = finish_census(reader, last);
    return !past_steps && whole->frames_fall;
  });
  for (const auto& [start, region] : regions) plan.regions.push_back(region);
  if (!whole) whole = taker.census();
  plan.skipped = whole->totals.steps - std::min(selected_steps, whole->totals.steps);
  return std::move(*whole);
}

}  // namespace

StepFilter::StepFilter(Selection selection, trace::Goldens goldens, const NativeRuns* runs,
                       const trace::Census& before)
    : selection_(std::move(selection)), goldens_(goldens), runs_(runs) {
  for (const auto& [name, launches] : before.launches_by_name()) kernels_[name].launches = launches;
}

std::optional<compare::StepResult> StepFilter::next(const trace::Step& step, const trace::State& state) {
  compare::StepResult result{.step = step.number,
                             .frame = step.frame,
                             .operation = compare::operation_of(step),
                             .label = step.label};
  if (const auto* call = std::get_if<trace::UnmodelledCall>(&step.operation)) result.call = call->name;
  result.varies_on_reference = step.varies;
  bool wanted = selection_.kernels.takes_other_steps();
  if (const auto* launch = std::get_if<trace::Launch>(&step.operation)) {
    result.kernel = state.kernel(launch->kernel).name;
    auto& [selected, launches] = kernels_[result.kernel];
    if (!selected) selected = selection_.kernels.takes(result.kernel);
    wanted = *selected;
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

Plan make_plan(const trace::Reader& reader, const Options& options, std::optional<OutputSink::Kind> collects,
               bool may_seek) {
  Plan plan{.mode = choose_mode(reader, options),
            .runs = NativeRuns(reader, options, collects.has_value()),
            .collects = collects};
  const Selection& selection = options.selection;
  const trace::Goldens goldens = reader.header().goldens;
  plan.poisons = reader.header().knows_writes && options.poison != false && !collects;
  // A native engine has a history, and at the `readbacks` level every later readback is selected.
  const bool leaps = may_seek && plan.runs.engines().empty() && goldens != trace::Goldens::readbacks;
  plan.seeks = leaps && goldens == trace::Goldens::steps && !collects;
  if (plan.seeks) {
    plan.start = last_checkpoint(reader, [&](const trace::Position& position) {
      return position.last_step < selection.steps.first || position.highest_frame < selection.frames.first;
    });
  }
  const bool ends_early = selection.steps.last < Range().last || selection.frames.last < Range().last;
  const trace::Census whole =
      survey(reader, selection, leaps && ends_early ? last_checkpoint(reader) : trace::Checkpoint(), plan);
  require_steps(plan, reader, selection);
  for (const trace::KernelCount& row : whole.kernels) plan.all_kernels.insert(row.kernel.name);
  note_kernel_filter(options, whole, plan);
  if (plan.mode == compare::Mode::chained) plan.kernels = plan.all_kernels;
  note_missing({.asked = selection.steps, .held = whole.steps}, plan);
  note_missing({.of_frames = true, .asked = selection.frames, .held = whole.frames}, plan);
  // No step follows this blind spot, but what the program did after it may not have been recorded at all.
  if (whole.last_blind_spot) plan.shortfalls.push_back(compare::plain("{}", explain(*whole.last_blind_spot)));
  return plan;
}

}  // namespace lockstep::replay
