// The words of `lockstep bisect`.

#include <fmt/core.h>

#include "base/names.h"
#include "report/report.h"

namespace lockstep::report {
namespace {

using tools::Bisection;
using tools::Culprit;

constexpr const char* fails_without_native = "the run fails with no native kernel at all";

std::string listed(const Sentences& kernels, const ShortNames& names) {
  return joined(kernels, ", ", std::cref(names));
}

std::string why_blamed(const Bisection& result, const Culprit& culprit, const ShortNames& names) {
  const char* fails = result.between_outputs ? "fails the run" : "fails the outputs";
  const std::string name = names(culprit.name);
  if (culprit.proof == Culprit::Proof::isolation) return name + " breaks the policy on golden inputs";
  if (!culprit.together_with.empty())
    return fmt::format("{} {} only together with {}", name, fails, listed(culprit.together_with, names));
  if (culprit.proof == Culprit::Proof::starting) {
    return name +
           " starts the failure: a chain that begins at its launch fails, and one that begins after it "
           "passes";
  }
  return fmt::format("{} {} when it is switched on", name, fails);
}

void add_doubts(Sentences& lines, const Bisection& bisection, const ShortNames& names) {
  if (bisection.fails_without_native && !bisection.culprits.empty())
    lines.push_back(fmt::format("later, {}", fails_without_native));
  if (!bisection.suspects.empty())
    lines.push_back("neither blamed nor cleared: " + listed(bisection.suspects, names));
}

std::string headline_of(const Bisection& bisection, const ShortNames& names) {
  const auto name = [&](const Culprit& culprit) { return names(culprit.name); };
  if (!bisection.culprits.empty()) return "caused by " + joined(bisection.culprits, ", ", name);
  return bisection.fails_without_native ? fails_without_native
                                        : "the run fails, and no kernel could be blamed";
}

Sentences describe_culprit(const Bisection& result, const Culprit& culprit, const ShortNames& names) {
  Sentences lines{why_blamed(result, culprit, names)};
  if (culprit.first_bad) {
    lines.push_back("  first bad: " + describe_step(*culprit.first_bad, names));
    for (const std::string& line : describe_finding(*culprit.first_bad))
      lines.push_back("    " + names.in(line));
  } else {
    lines.emplace_back(result.goldens == trace::Goldens::readbacks
                           ? "  record with --goldens steps to see its first bad launch"
                           : "  none of its launches was seen to differ on golden inputs");
  }
  lines.push_back("  reproduce: " + culprit.command);
  return lines;
}

}  // namespace

Report report_of(const Bisection& result) {
  Report report = report_of(static_cast<const replay::Result&>(result));
  report.facts.push_back({"search", counted(result.probes.size(), "replay")});
  if (result.mismatches.empty()) return report;

  const ShortNames& names = *report.names.kernels;
  report.headline = headline_of(result, names);
  Sentences explanation{"the run first fails at " + describe_step(result.mismatches.front(), names)};
  append(explanation, report.explanation, "  ");
  std::vector<TestCase> cases;
  for (const Culprit& culprit : result.culprits) {
    const Sentences lines = describe_culprit(result, culprit, names);
    append(explanation, lines);
    cases.push_back({"culprits", demangle(culprit.name), compare::Verdict::mismatch, lines.front(), lines});
    report.culprits.push_back(why_blamed(result, culprit, names));
    if (!culprit.first_bad) continue;
    report.culprits.back() += "; first bad: " + describe_step(*culprit.first_bad, names);
    report.blamed.push_back(&*culprit.first_bad);
  }
  add_doubts(explanation, result, names);
  add_doubts(report.culprits, result, names);
  report.explanation = std::move(explanation);
  report.cases.insert(report.cases.begin(), cases.begin(), cases.end());
  return report;
}

}  // namespace lockstep::report
