#include "replay/check/outputs.h"

#include <algorithm>
#include <utility>

#include "base/names.h"
#include "replay/check/targets.h"
#include "replay/memory/exposed.h"
#include "trace/describe.h"
#include "trace/seek.h"

namespace lockstep::replay {

Options judging_outputs(Options options) {
  if (options.mode == compare::Mode::isolated)
    fail("outputs are judged in a chain, so --mode cannot be isolated");
  options.mode = compare::Mode::chained;
  options.outputs_only = true;
  options.output_kernels = std::exchange(options.selection.kernels.only, {});
  return options;
}

bool is_output(const trace::Step& step, const trace::State& state, trace::Goldens goldens,
               const Options& options) {
  if (goldens == trace::Goldens::readbacks) return trace::is_readback(step.operation);
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  if (launch != nullptr && options.selection.kernels.skips(state.kernel(launch->kernel).name)) return false;
  if (!options.output_kernels.empty())
    return launch != nullptr && any_matches(options.output_kernels, state.kernel(launch->kernel).name);
  if (step.ends_frame || trace::is_readback(step.operation)) return true;
  if (std::ranges::any_of(step.changes,
                          [&](const auto& change) { return is_exposed(change.resource, state); }))
    return true;
  if (std::ranges::none_of(options.policy.rules, &compare::Rule::output)) return false;
  return std::ranges::any_of(targets_of(step, state, goldens), [&](const compare::Target& target) {
    return std::ranges::any_of(match_rules(options.policy, target),
                               [](const compare::RuleMatch& match) { return match.rule->output; });
  });
}

bool exposes_differences(const compare::StepResult& step, const trace::State& state, const Options& options) {
  return options.output_kernels.empty() && std::ranges::any_of(step.differences, [&](const auto& difference) {
           return is_exposed(difference.resource, state);
         });
}

std::vector<uint64_t> output_steps(const trace::Reader& reader, const Options& options) {
  const Selection& selection = options.selection;
  std::vector<uint64_t> outputs;
  trace::State state;
  for_each_event_from(
      reader, checkpoint_before(reader, selection.steps.first), [&](const trace::Event& event) {
        state.apply(event);
        const auto* step = std::get_if<trace::Step>(&event);
        if (step == nullptr) return true;
        if (selection.steps.contains(step->number) && selection.frames.contains(step->frame) &&
            is_output(*step, state, reader.header().goldens, options)) {
          outputs.push_back(step->number);
        }
        return step->number < selection.steps.last;
      });
  return outputs;
}

void waive_differences(compare::StepResult& step) {
  if (step.passed()) return;
  for (compare::Difference& difference : step.differences) difference.tolerated = true;
  step.status = compare::Status::tolerated;
  step.waived = true;
  step.reason.clear();
}

bool breaks_policy(const compare::StepResult& step, const compare::Policy& policy) {
  if (step.status == compare::Status::unchecked) return false;
  if (step.status == compare::Status::faulted || (step.is_mismatch() && step.differences.empty()))
    return true;
  return std::ranges::any_of(step.differences, [&](const compare::Difference& difference) {
    const bool is_non_finite = difference.metrics && difference.metrics->non_finite.mismatched() != 0;
    return !difference.violations.empty() &&
           (policy.rules.empty() || !difference.rule.empty() || is_non_finite);
  });
}

void note_outputs(const trace::Reader& reader, const Options& options, compare::Findings& result) {
  if (options.broken_steps_fail) return;
  const size_t outputs = output_steps(reader, options).size();
  if (outputs == 0) {
    result.shortfalls.push_back(
        options.output_kernels.empty()
            ? "no selected step is an output: a readback, the end of a frame, or one that a rule names with "
              "output = true"
            : compare::plain(
                  "no selected launch matches '{}', so there is no output",
                  to_string(KernelFilter{options.output_kernels, options.selection.kernels.skipped})));
    return;
  }
  result.notes.push_back(
      compare::plain("only outputs were judged: {} of {} steps", outputs, result.steps.total()));
  const auto hidden = std::ranges::find_if(
      result.tolerated, [&](const compare::StepResult& step) { return breaks_policy(step, options.policy); });
  if (hidden != result.tolerated.end() && result.steps.mismatched == 0) {
    result.notes.push_back(
        compare::plain("step {} ({}) breaks the policy, though no output shows it", hidden->step,
                       hidden->launch == 0 ? hidden->operation_name() : demangle(hidden->kernel)));
  }
}

}  // namespace lockstep::replay
