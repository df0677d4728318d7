#include "report/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace lockstep::report {
namespace {

using compare::Difference;
using compare::Findings;
using compare::StepResult;

constexpr size_t most_failures_in_case = 10;

std::string headline_of(const Findings& result, const StepNames& names) {
  const compare::Tally& steps = result.steps;
  if (!result.mismatches.empty()) return names.preposition + ' ' + names.title(result.mismatches.front());
  if (steps.unchecked != 0)
    return fmt::format("{} of {} could not be checked", steps.unchecked, counted(steps.total(), names.unit));
  if (steps.checked == 0) return "nothing was compared";
  const std::string checked = counted(steps.checked, names.unit);
  const std::string matched = steps.tolerated == 0 ? checked + " matched bit for bit"
                                                   : fmt::format("{} within the policy, {} bit for bit",
                                                                 checked, steps.checked - steps.tolerated);
  return result.shortfalls.empty() ? matched : matched + ", but " + to_string(result.shortfalls.front());
}

void add_unchecked(Sentences& lines, const Findings& result, const StepNames& names) {
  std::vector<const StepResult*> firsts;
  std::map<std::string, uint64_t> counts;
  for (const StepResult& step : result.unchecked) {
    if (counts[step.reason]++ == 0) firsts.push_back(&step);
  }
  firsts.resize(std::min(firsts.size(), most_listed));
  uint64_t shown = 0;
  for (const StepResult* step : firsts) {
    const uint64_t count = counts[step->reason];
    shown += count;
    add_lines(lines,
              fmt::format("unchecked: {}{}: ", names.title(*step),
                          count == 1 ? "" : fmt::format(", and {} more", count - 1)),
              names.kernels->in(step->reason));
    for (const Difference& difference : step->differences) append(lines, describe_difference(difference));
  }
  if (shown < result.steps.unchecked)
    lines.push_back(fmt::format("unchecked: {} more", result.steps.unchecked - shown));
}

}  // namespace

size_t Table::limit_to(size_t most_rows) {
  if (rows.size() <= most_rows) return 0;
  std::stable_partition(rows.begin(), rows.end(),
                        [](const Row& row) { return row.verdict != compare::Verdict::pass; });
  const size_t dropped = rows.size() - most_rows;
  rows.resize(most_rows);
  return dropped;
}

Report::Report(const Findings& result, std::string compared, StepNames step_names,
               const std::vector<Fact>& own_facts)
    : findings(result),
      subject(std::move(compared)),
      names(std::move(step_names)),
      headline(headline_of(result, names)),
      notes(to_sentences(result.notes)) {
  if (!result.mismatches.empty()) explanation = describe_finding(result.mismatches.front());
  // Engines and workers give whole names, since they do not know which others will be shown.
  for (Sentences* lines : {&explanation, &notes}) {
    for (std::string& line : *lines) line = names.kernels->in(line);
  }
  const compare::Tally& steps = result.steps;
  const bool any_waived = std::ranges::any_of(result.tolerated, &StepResult::waived);
  const std::string tolerated =
      fmt::format("; {} within tolerance{}", steps.tolerated, any_waived ? " or no output" : "");
  facts = {{names.unit + 's', fmt::format("{} checked, {} mismatched, {} unchecked, {} skipped{}",
                                          steps.checked, steps.mismatched, steps.unchecked, result.skipped,
                                          steps.tolerated == 0 ? "" : tolerated)}};
  facts.insert(facts.end(), own_facts.begin(), own_facts.end());
  if (!result.policy.empty()) facts.push_back({"policy", result.policy});
}

Sentences Report::details() const {
  Sentences lines = explanation;
  append(lines, account);
  append(lines, flaky);
  add_unchecked(lines, findings, names);
  for (const std::string& shortfall : to_sentences(findings.shortfalls)) {
    if (!headline.ends_with(shortfall)) lines.push_back(shortfall);
  }
  append(lines, notes, "note: ");
  return lines;
}

Sentences Report::describe_failures(const std::function<bool(const StepResult&)>& belongs) const {
  Sentences lines;
  size_t shown = 0;
  for (const auto* steps : {&findings.mismatches, &findings.unchecked}) {
    for (const StepResult& step : *steps) {
      if (!belongs(step) || shown++ >= most_failures_in_case) continue;
      lines.push_back(names.title(step));
      append(lines, describe_finding(step), "  ");
    }
  }
  return lines;
}

}  // namespace lockstep::report
