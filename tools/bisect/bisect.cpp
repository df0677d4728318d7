#include "tools/bisect/bisect.h"

#include <algorithm>
#include <iterator>
#include <span>

#include "base/names.h"
#include "engine/table.h"
#include "replay/check/outputs.h"
#include "tools/bisect/partners.h"
#include "tools/bisect/prober.h"

namespace lockstep::tools {
namespace {

using compare::StepResult;
using Proof = Culprit::Proof;
/// Steps that differ on golden inputs, in order. Every difference in a chain comes from one of these.
using Origins = std::vector<StepResult>;

class Bisector {
 public:
  Bisector(const trace::Reader& reader, const replay::Options& options, const replay::Observer& observer)
      : reader_(reader), options_(options), prober_(reader, options, observer) {}

  Bisection run() {
    const std::vector<Unit> units = native_units();
    for (const Unit& unit : units) native_.insert(unit.name);
    Prober::ProbeResult first = prober_.as_asked(native_);
    const auto broken = std::ranges::find_if(first.inexact, [&](const auto& step) { return is_bad(step); });
    if (first.trial.outcome != Outcome::fails && broken != first.inexact.end())
      first = judge_between_outputs(broken->step);
    result_ = std::move(first.result);
    // One replay finds all that break the policy by themselves. If none does, it takes their drift.
    if (found_.between_outputs && can_isolate())
      blame_broken(prober_.isolate(native_, prober_.steps()).inexact);
    if (first.trial.outcome == Outcome::fails && found_.culprits.empty()) {
      if (!options_.native.empty()) switch_units(units, first.trial);
      if (found_.culprits.empty() && !found_.fails_without_native) search_starts(first);
    }

    std::ranges::stable_sort(found_.culprits, {},
                             [&](const Culprit& culprit) { return first_launch(culprit.name); });
    for (Culprit& culprit : found_.culprits) {
      suspects_.erase(culprit.name);
      if (culprit.first_bad) prober_.add_evidence(*culprit.first_bad);
    }
    found_.suspects.assign(suspects_.begin(), suspects_.end());
    std::ranges::sort(found_.suspects, {}, [&](const std::string& name) { return first_launch(name); });
    found_.probes = prober_.probes();
    return {std::move(result_), std::move(found_)};
  }

 private:
  /// Outputs come first, since what ruins them matters most. `step` broke the policy while they passed.
  Prober::ProbeResult judge_between_outputs(uint64_t step) {
    prober_.fail_at_broken_steps();
    Prober::ProbeResult again = prober_.as_asked(native_);
    found_.between_outputs = again.trial.outcome == Outcome::fails;
    if (found_.between_outputs) again.result.notes.emplace_back("no output shows the failure");
    if (again.result.verdict() == compare::Verdict::pass) {
      again.result.shortfalls.emplace_back(compare::plain(
          "step {} broke the policy in one replay and not in the next; --repeat finds what varies", step));
    }
    return again;
  }

  std::vector<Unit> native_units() const {
    std::vector<Unit> units;
    if (options_.native.empty()) return units;
    try {
      for (const std::string& name : replay::replaced_kernels(reader_, options_)) {
        const auto launches = prober_.launches().find(name);
        if (launches != prober_.launches().end() &&
            (!options_.native_kernels || options_.native_kernels->contains(name)))
          units.push_back({name, launches->second});
      }
    } catch (const Unavailable&) {
      return {};  // The first replay says so.
    }
    return units;
  }

  uint64_t first_launch(const std::string& kernel) const { return prober_.launches().at(kernel).front(); }
  bool can_isolate() const { return reader_.header().goldens == trace::Goldens::steps; }
  bool is_bad(const StepResult& step) const { return replay::breaks_policy(step, options_.policy); }
  bool is_own_doing(const StepResult& step) const {
    return step.status != compare::Status::unchecked && (!step.varies_on_reference || is_bad(step));
  }
  /// The reference was run only a few times, so up to twice its recorded variation counts.
  bool is_variation(const StepResult& step) const {
    if (!step.varies_on_reference || step.is_mismatch() || is_bad(step)) return false;
    const compare::WorstError error = step.worst();
    const trace::Variation& mark = *step.varies_on_reference;
    return error.measured && mark.max_abs ? error.non_finite == 0 && error.max_abs <= 2 * *mark.max_abs
                                          : error.differing_bytes <= 2 * mark.differing_bytes;
  }

  Probe failing_chain(const Names& native, const Range& steps) const {
    return {compare::Mode::chained, prober_.judged(steps), native, compare::Verdict::mismatch};
  }

  /// The last of `origins` from which a chain still fails by step `last`.
  Boundary boundary_among(std::span<const StepResult> origins, const Names& native, uint64_t last) {
    return find_boundary(origins.size(), [&](size_t start) {
      return prober_.chain(native, {origins[start].step, last}).trial.outcome;
    });
  }

  void switch_units(const std::vector<Unit>& units, const Trial& all) {
    const Findings findings =
        find_culprits(units, prober_.steps(), all,
                      [&](const Names& on, const Range& steps) { return prober_.chain(on, steps).trial; });
    found_.fails_without_native = findings.fails_with_none;
    for (const Group& group : findings.groups) {
      suspects_.insert(group.undecided.begin(), group.undecided.end());
      if (!group.culprits.empty()) blame_group(group);
    }
    if (findings.fails_with_none) return;
    const auto has_culprits = [](const Group& group) { return !group.culprits.empty(); };
    if (std::ranges::none_of(findings.groups, has_culprits)) {
      result_.notes.emplace_back(
          "switching native kernels off proved nothing: replays were incomplete, or the failure does not "
          "repeat");
    } else if (!found_.culprits.empty()) {
      result_.notes.emplace_back(
          findings.rest_passes
              ? compare::plain("with the culprits switched off, {}",
                               found_.between_outputs ? "the run passes" : "the outputs pass")
              : "no replay with the culprits switched off has passed, so there may be more");
    }
  }

  /// The first bad launch of the kernel whose `decisive` launch is known to cause the failure. Noise does not
  /// count as bad, even where the lack of a rule makes a mismatch of it.
  const StepResult& first_bad(std::span<const StepResult> origins, const StepResult& decisive) const {
    const compare::WorstError harm = decisive.worst();
    for (const StepResult& step : origins) {
      if (step.step >= decisive.step) break;
      if (step.kernel != decisive.kernel || !step.is_mismatch()) continue;
      const bool is_as_far_off =
          harm.measured && harm.non_finite == 0 && step.worst().max_abs >= harm.max_abs / 2;
      if (is_bad(step) || is_as_far_off) return step;
    }
    return decisive;
  }

  void blame_group(const Group& group) {
    Names native = group.culprits;
    native.insert(group.undecided.begin(), group.undecided.end());
    Range steps = group.steps;
    Origins origins = (can_isolate() ? prober_.isolate(native, steps) : prober_.chain(native, steps)).inexact;
    std::erase_if(origins, [&](const StepResult& step) { return !group.culprits.contains(step.kernel); });
    size_t start = 0;
    if (can_isolate() && !origins.empty() && !is_bad(origins.front()))
      start = boundary_among(origins, native, steps.last).last_failing;
    if (start != 0) steps.first = origins[start].step;

    const std::span<const StepResult> needed = std::span(origins).subspan(start);
    for (const std::string& name : group.culprits) {
      Culprit culprit{.name = name, .reproducer = failing_chain(native, steps)};
      for (const std::string& other : group.culprits) {
        if (other != name) culprit.together_with.push_back(other);
      }
      const auto decisive = std::ranges::find(needed, name, &StepResult::kernel);
      if (decisive != needed.end()) culprit.first_bad = first_bad(origins, *decisive);
      const auto shows_fault = [&](const StepResult& step) {
        return step.kernel == name && !is_variation(step);
      };
      if (culprit.first_bad && std::ranges::none_of(origins, shows_fault)) {
        suspects_.insert(name);
        result_.notes.push_back(compare::plain(
            "{} is not blamed: it varies about as much on the reference itself", demangle(name)));
        continue;
      }
      add(std::move(culprit));
    }
  }

  void search_starts(const Prober::ProbeResult& first) {
    if (!can_isolate()) return blame_first_difference(first);
    const Origins origins = prober_.isolate(native_, prober_.steps()).inexact;
    // What follows the last inexact launch of the culprits so far can fail only for another reason.
    Range steps{prober_.steps().first, first.trial.failed_at};
    while (const StepResult* blamed = blame_start(origins, steps)) {
      uint64_t last = blamed->step;
      for (const StepResult& step : origins) {
        if (step.kernel == blamed->kernel) last = step.step;
      }
      if (last == origins.back().step) break;
      const uint64_t next = std::ranges::upper_bound(origins, last, {}, &StepResult::step)->step;
      if (!prober_.has_output_from(next)) break;
      const Trial later = prober_.chain(native_, {next, prober_.steps().last}).trial;
      if (later.outcome != Outcome::fails) break;
      steps = {next, later.failed_at};
    }
    blame_broken(origins);
  }

  void blame_broken(const Origins& origins) {
    for (const StepResult& step : origins) {
      if (step.launch != 0 && is_bad(step)) blame_isolated(step);
    }
  }

  /// `steps` fail as a chain. Returns the origin that is to blame, or null.
  const StepResult* blame_start(const Origins& all, Range steps) {
    const std::span<const StepResult> origins(
        std::ranges::lower_bound(all, steps.first, {}, &StepResult::step),
        std::ranges::upper_bound(all, steps.last, {}, &StepResult::step));
    if (origins.empty()) {
      result_.notes.emplace_back(
          "no step differs on golden inputs; --repeat finds those that vary from run to run");
      return nullptr;
    }
    const auto [start, first_passing] = boundary_among(origins, native_, steps.last);
    const StepResult& origin = origins[start];
    const bool is_proved = first_passing == start + 1 && is_own_doing(origin);
    // A step that is within the policy may need the help of later ones.
    Names doubtful;
    if (!is_proved || !is_bad(origin)) {
      for (const StepResult& step : origins.subspan(start)) {
        if (step.launch != 0) doubtful.insert(step.kernel);
      }
    }
    const Partners partners =
        is_proved && origin.launch != 0 && native_.empty() && !engine::traits(options_.engine).interprets
            ? find_partners(prober_, origin, switchable(origins.subspan(start), doubtful), steps.last)
            : Partners();
    if (!partners.note.empty()) result_.notes.push_back(compare::plain("{}", partners.note));
    for (const std::string& name : doubtful) {
      if (!partners.cleared.contains(name)) suspects_.insert(name);
    }
    if (!is_proved) return nullptr;
    if (origin.launch == 0) {
      result_.notes.push_back(compare::plain("the failure starts at step {} ({}), which is no launch",
                                             origin.step, origin.operation_name()));
      return nullptr;
    }
    if (start != 0) steps.first = origin.step;
    const Names needed = partners.groups.empty() ? Names() : partners.groups.front();
    add({.name = origin.kernel,
         .proof = Proof::starting,
         .together_with = {needed.begin(), needed.end()},
         .first_bad = first_bad(origins, origin),
         .reproducer = failing_chain(native_, steps)});
    for (const Names& group : partners.groups) {
      for (const std::string& name : group) {
        const StepResult& own = *std::ranges::find(origins.subspan(start), name, &StepResult::kernel);
        Culprit culprit{.name = name,
                        .together_with = {origin.kernel},
                        .first_bad = own,
                        .reproducer = failing_chain(native_, steps)};
        std::ranges::remove_copy(group, std::back_inserter(culprit.together_with), name);
        add(std::move(culprit));
      }
    }
    return &origin;
  }

  /// Those of `kernels` whose differences in `origins` are surely their own.
  Names switchable(std::span<const StepResult> origins, Names kernels) const {
    for (const StepResult& step : origins) {
      if (!is_own_doing(step)) kernels.erase(step.kernel);
    }
    return kernels;
  }

  void blame_isolated(const StepResult& step) {
    // A native kernel may keep state from launch to launch.
    const Range steps{step.native ? first_launch(step.kernel) : step.step, step.step};
    add({.name = step.kernel,
         .proof = Proof::isolation,
         .first_bad = step,
         .reproducer = {compare::Mode::isolated, steps, step.native ? Names{step.kernel} : Names(),
                        compare::Verdict::mismatch}});
  }

  /// Without golden state to start from, only a chain's first inexact step is known to have had golden
  /// inputs.
  void blame_first_difference(const Prober::ProbeResult& first) {
    result_.notes.emplace_back("a chain can start late only in a trace recorded with --goldens steps");
    if (first.inexact.empty() || first.inexact.front().launch == 0) return;
    const StepResult& step = first.inexact.front();
    suspects_.insert(step.kernel);
    if (step.step != first.trial.first_difference || !is_bad(step)) return;
    add({.name = step.kernel,
         .proof = Proof::isolation,
         .first_bad = step,
         .reproducer = failing_chain(native_, {prober_.steps().first, first.trial.failed_at})});
  }

  void add(Culprit culprit) {
    if (blamed_.insert(culprit.name).second) found_.culprits.push_back(std::move(culprit));
  }

  const trace::Reader& reader_;
  const replay::Options& options_;
  Prober prober_;
  Names native_;  ///< All that are replaced.
  replay::Result result_;
  Blame found_;
  Names blamed_;
  Names suspects_;
};

}  // namespace

Bisection bisect(const trace::Reader& reader, const replay::Options& options,
                 const replay::Observer& observer) {
  return Bisector(reader, replay::judging_outputs(options), observer).run();
}

}  // namespace lockstep::tools
