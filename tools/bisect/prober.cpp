#include "tools/bisect/prober.h"

#include <algorithm>

#include "replay/check/outputs.h"
#include "replay/plan.h"

namespace lockstep::tools {

using compare::Mode;
using compare::StepResult;

namespace {

replay::Options isolated(replay::Options options) {
  options.mode = Mode::isolated;
  options.outputs_only = false;
  return options;
}

}  // namespace

Prober::Prober(const trace::Reader& reader, replay::Options options, const replay::Observer& observer)
    : reader_(reader), options_(std::move(options)), observer_(observer) {
  const replay::Plan plan = replay::make_plan(reader, options_);
  steps_ = {plan.first_step, plan.last_step};
  outputs_ = replay::output_steps(reader, options_);
  // Without goldens to start from, a chain runs the steps before the selection too.
  const uint64_t first_run = reader.header().goldens == trace::Goldens::steps ? steps_.first : 1;
  trace::State state;
  reader.for_each_event([&](const trace::Event& event) {
    state.apply(event);
    const auto* step = std::get_if<trace::Step>(&event);
    if (step == nullptr || step->number < first_run) return true;
    steps_.first = std::min(steps_.first, step->number);
    if (const auto* launch = std::get_if<trace::Launch>(&step->operation))
      launches_[state.kernel(launch->kernel).name].push_back(step->number);
    return step->number < steps_.last;
  });
  for (const auto& [last, native] : plan.runs.all()) {
    // A run before the chain builds history and leaves holes, so it counts as the chain's first step.
    if (last <= steps_.last) launches_[native.name].push_back(std::max(last, steps_.first));
  }
  engines_ = plan.runs.engines();
  unjudged_before_ = plan.first_step;
}

Prober::ProbeResult Prober::as_asked(const Names& native) {
  ProbeResult first = run(options_, native, steps_, observer_.evidence_budget, {});
  shortfalls_ = first.result.shortfalls;
  return first;
}

Prober::ProbeResult Prober::chain(const Names& native, const Range& steps, const Names& on_cpu) {
  return run(narrowed(native, steps), native, steps, 0, {.forced = on_cpu, .may_run_all = true});
}

Prober::ProbeResult Prober::isolate(const Names& native, const Range& steps) {
  return run(isolated(narrowed(native, steps)), native, steps, observer_.evidence_budget);
}

void Prober::add_evidence(StepResult& step) {
  if (observer_.evidence_budget == 0 || step.status != compare::Status::tolerated ||
      reader_.header().goldens != trace::Goldens::steps) {
    return;
  }
  const Names native = step.native ? Names{step.kernel} : Names();
  const Range steps{step.step, step.step};
  replay::Options options = isolated(narrowed(native, steps));
  for (compare::Rule& rule : options.policy.rules) {
    rule.limits.clear();
    rule.outliers.clear();
  }
  for (const StepResult& strict : run(options, native, steps, observer_.evidence_budget).inexact) {
    if (strict.digest != step.digest) continue;
    for (const compare::Difference& shown : strict.differences) {
      for (compare::Difference& difference : step.differences) {
        if (difference.resource == shown.resource && difference.offset == shown.offset &&
            difference.layout == shown.layout)
          difference.evidence = shown.evidence;
      }
    }
  }
}

replay::Options Prober::narrowed(const Names& native, const Range& steps) const {
  replay::Options options = options_;
  options.selection = {.steps = judged(steps), .kernels = options_.selection.kernels};
  options.require_native = false;
  options.native_kernels = native;
  if (native.empty()) options.native.clear();
  return options;
}

bool Prober::is_clean(const replay::Result& result) const {
  const auto is_known = [&](const compare::Remark& shortfall) {
    return std::ranges::count(shortfalls_, shortfall) != 0;
  };
  return result.steps.checked != 0 && result.steps.mismatched == 0 && result.steps.unchecked == 0 &&
         std::ranges::all_of(result.shortfalls, is_known);
}

Prober::ProbeResult Prober::run(const replay::Options& options, const Names& native, const Range& steps,
                                uint64_t evidence_budget, const replay::CpuUse& cpu) {
  ProbeResult run;
  std::map<uint64_t, StepResult> inexact;  // Each repetition tells of a step again, with its worst so far.
  const auto progress = [&](const StepResult& step, uint64_t done, uint64_t total) {
    // A run that matches is not exact: it leaves holes.
    if (step.status != compare::Status::matched || engines_.contains(step.kernel))
      run.trial.first_difference = std::min(run.trial.first_difference, step.step);
    if (!step.differences.empty() || step.is_mismatch()) inexact[step.step] = step;
    if (observer_.progress) observer_.progress(step, done, total);
  };
  run.result = replay::replay(reader_, options, {progress, observer_.refused, evidence_budget}, cpu);
  for (auto& entry : inexact) run.inexact.push_back(std::move(entry.second));
  const compare::Verdict verdict = run.result.verdict();
  probes_.push_back({run.result.mode, judged(steps), native, verdict});

  if (run.result.goldens == trace::Goldens::readbacks || steps.first < unjudged_before_)
    run.trial.first_difference = steps.first;
  if (is_clean(run.result)) run.trial.outcome = Outcome::passes;
  if (verdict == compare::Verdict::mismatch) {
    run.trial.outcome = Outcome::fails;
    // A fault can strike between outputs, and a chain that ends before the next could never pass.
    const uint64_t step = run.result.mismatches.front().step;
    const auto output = std::ranges::lower_bound(outputs_, step);
    run.trial.failed_at = options_.broken_steps_fail ? step
                          : output == outputs_.end() ? steps_.last
                                                     : *output;
  }
  return run;
}

}  // namespace lockstep::tools
