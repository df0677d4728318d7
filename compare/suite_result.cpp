#include "compare/suite_result.h"

#include <algorithm>
#include <array>

#include "compare/result_builder.h"

namespace lockstep::compare {
namespace {

/// A fault ends a chain, and what follows it is part of that one failure.
bool leaves_steps_unchecked(const Result& result) {
  if (result.steps.unchecked == 0) return false;
  if (result.mode != Mode::chained || result.mismatches.empty()) return true;
  const StepResult& last = result.mismatches.back();
  return last.status != Status::faulted || result.unchecked.empty() ||
         result.unchecked.front().step < last.step;
}

void append_remarks(std::vector<std::string>& remarks, const std::vector<std::string>& more) {
  const auto lacks = [](const auto& list, const std::string& remark) {
    return std::ranges::count(list, remark) == 0;
  };
  std::erase_if(remarks,
                [&](const std::string& remark) { return holds_only_of_part(remark) && lacks(more, remark); });
  for (const std::string& remark : more) {
    if (!holds_only_of_part(remark) && lacks(remarks, remark)) remarks.push_back(remark);
  }
}

}  // namespace

const char* to_string(Outcome outcome) {
  return std::array{"passed", "fixed", "known_failure", "incomplete", "worse", "failed"}.at(
      static_cast<size_t>(outcome));
}

Verdict verdict_of(Outcome outcome) {
  return outcome < Outcome::incomplete    ? Verdict::pass
         : outcome == Outcome::incomplete ? Verdict::incomplete
                                          : Verdict::mismatch;
}

Outcome RunResult::outcome() const {
  const bool mismatched = result.verdict() == Verdict::mismatch;
  if (mismatched && known_failure.empty()) return Outcome::failed;
  if (!worse.empty()) return Outcome::worse;
  const bool falls_short = std::ranges::any_of(result.shortfalls, [&](const std::string& shortfall) {
    return is_whole() || !holds_only_of_part(shortfall);
  });
  if (!error.empty() || !shortfalls.empty() || falls_short || result.steps.checked == 0 ||
      leaves_steps_unchecked(result))
    return Outcome::incomplete;
  if (mismatched) return Outcome::known_failure;
  return !known_failure.empty() && is_whole() ? Outcome::fixed : Outcome::passed;
}

Verdict SuiteResult::verdict() const {
  Outcome worst = runs.empty() ? Outcome::incomplete : Outcome::passed;
  for (const RunResult& run : runs) worst = std::max(worst, run.outcome());
  return verdict_of(worst);
}

bool SuiteResult::has_error() const {
  return std::ranges::any_of(runs, [](const RunResult& run) { return !run.error.empty(); });
}

bool holds_only_of_part(const std::string& remark) {
  return remark == no_native_launch;
}

void append_part(Result& whole, const Result& next) {
  if (whole.device != next.device || whole.driver != next.driver)
    whole.shortfalls.push_back("its parts ran on other devices or drivers: " + whole.device + ", and " +
                               next.device);
  whole.skipped -= std::min(whole.skipped, next.steps.total());
  whole.moved = std::max(whole.moved, next.moved);
  whole.pages.read_back += next.pages.read_back;
  whole.pages.goldens += next.pages.goldens;
  whole.pages.inputs += next.pages.inputs;
  whole.flaky.insert(whole.flaky.end(), next.flaky.begin(), next.flaky.end());
  for (const Fallback& fallback : next.fallbacks) add_fallback(whole.fallbacks, fallback);
  for (const Fallback& fallback : next.on_cpu) add_fallback(whole.on_cpu, fallback);
  append_remarks(whole.shortfalls, next.shortfalls);
  append_remarks(whole.notes, next.notes);
  ResultBuilder(whole).add_all(next);
}

}  // namespace lockstep::compare
