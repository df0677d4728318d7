#include "replay/passes.h"

#include <algorithm>
#include <utility>

#include "engine/table.h"

namespace lockstep::replay {
namespace {

template <class Item, class Key = std::identity>
void add_missing(std::vector<Item>& list, const std::vector<Item>& more, Key key = {}) {
  for (const Item& item : more) {
    if (std::ranges::count(list, std::invoke(key, item), key) == 0) list.push_back(item);
  }
}

/// Each run has workers of its own. The last one's tallies hold each step's worst result. After the first
/// come the trials that it left open, and then the repetitions, each with another seed.
void run_repeatedly(const trace::Reader& reader, Job job, const Supervision& supervision, Result& result) {
  const bool may_run_again = job.options.repeat > 1 || job.plan.trial;
  const Result blank = result;
  Repeats repeats;
  repeats.next_run();
  const std::set<uint32_t> trials =
      supervise(reader, job, supervision, may_run_again ? &repeats : nullptr, result);
  job.plan.collects.reset();
  const auto run_again = [&](std::optional<uint32_t> trial, uint64_t seed) {
    if (!result.engine_problem.empty()) return;
    job.plan.trial = trial;
    job.seed = seed;
    const Result earlier = std::exchange(result, blank);
    repeats.next_run();
    supervise(reader, job, supervision, &repeats, result);
    result.runs = earlier.runs + 1;
    add_missing(result.shortfalls, earlier.shortfalls);
    add_missing(result.notes, earlier.notes);
    add_missing(result.fallbacks, earlier.fallbacks, &Fallback::kernel);
    add_missing(result.on_cpu, earlier.on_cpu, &Fallback::kernel);
  };
  for (const uint32_t trial : trials) run_again(trial, 0);
  for (uint64_t seed = 1; seed < job.options.repeat; ++seed) run_again(std::nullopt, seed);
  if (result.runs > 1) result.flaky = repeats.flaky();
}

/// Whether code other than the reference's is judged, in a trace that allows poison.
bool needs_both_fillings(const trace::Reader& reader, const Options& options) {
  return reader.header().knows_writes && options.poison != false &&
         (!options.native.empty() || engine::traits(options.engine).hands_over);
}

/// Poison is -1 as an integer, which a tolerance may cover. A -1 that was computed is the same over zeros.
void note_tolerated_poison(const Result& over_poison, const Result& over_zeros, Result& result) {
  for (const compare::StepResult& step : over_poison.tolerated) {
    if (step.poisoned_bytes == 0 || step.varies_on_reference) continue;
    const auto other = std::ranges::find(over_zeros.tolerated, step.step, &compare::StepResult::step);
    if (other != over_zeros.tolerated.end() && other->digest == step.digest) continue;
    result.shortfalls.emplace_back(compare::plain(
        "step {} leaves {} bytes unwritten that the reference writes, which its tolerance hides", step.step,
        step.poisoned_bytes));
    return;
  }
}

/// Poison hides a missing store of 0xff, as zeros hide one of 0. So what passes over one runs over the other
/// too.
void run_over_other_filling(const trace::Reader& reader, Job job, const Supervision& supervision,
                            Result other, Result& result) {
  job.plan.poisons = !job.plan.poisons;
  job.plan.collects.reset();
  job.plan.trial.reset();
  supervise(reader, job, supervision, nullptr, other);
  result.poisoned = other.poisoned = true;
  if (other.steps.mismatched == 0 && other.steps.unchecked <= result.steps.unchecked) {
    add_missing(result.shortfalls, other.shortfalls);
    return job.plan.poisons ? note_tolerated_poison(other, result, result)
                            : note_tolerated_poison(result, other, result);
  }
  result = std::move(other);
  if (!job.plan.poisons)
    result.notes.emplace_back("this shows over the zeros of new memory, and not over poison");
}

}  // namespace

void run_passes(const trace::Reader& reader, const Job& job, const Supervision& supervision, Result& result) {
  result.poisoned = job.plan.poisons;
  const Result blank = result;
  run_repeatedly(reader, job, supervision, result);
  if (result.steps.mismatched == 0 && result.engine_problem.empty() &&
      needs_both_fillings(reader, job.options))
    run_over_other_filling(reader, job, supervision, blank, result);
}

}  // namespace lockstep::replay
