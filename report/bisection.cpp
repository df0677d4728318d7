// The words of `lockstep bisect`.

#include <fmt/core.h>

#include "base/names.h"
#include "report/report.h"

namespace lockstep::report {
namespace {

using tools::Bisection;
using tools::Culprit;

constexpr const char* fails_without_native = "the run fails with no native kernel at all";

std::string listed(const Sentences& kernels) {
  return joined(kernels, ", ", demangle);
}

std::string why_blamed(const Bisection& result, const Culprit& culprit) {
  const char* fails = result.between_outputs ? "fails the run" : "fails the outputs";
  const std::string name = demangle(culprit.name);
  if (culprit.proof == Culprit::Proof::isolation) return name + " breaks the policy on golden inputs";
  if (!culprit.together_with.empty())
    return fmt::format("{} {} only together with {}", name, fails, listed(culprit.together_with));
  if (culprit.proof == Culprit::Proof::starting) {
    return name +
           " starts the failure: a chain that begins at its launch fails, and one that begins after it "
           "passes";
  }
  return fmt::format("{} {} when it is switched on", name, fails);
}

void add_doubts(Sentences& lines, const Bisection& bisection) {
  if (bisection.fails_without_native && !bisection.culprits.empty())
    lines.push_back(fmt::format("later, {}", fails_without_native));
  if (!bisection.suspects.empty())
    lines.push_back("neither blamed nor cleared: " + listed(bisection.suspects));
}

std::string headline_of(const Bisection& bisection) {
  const auto name = [](const Culprit& culprit) { return demangle(culprit.name); };
  if (!bisection.culprits.empty()) return "caused by " + joined(bisection.culprits, ", ", name);
  return bisection.fails_without_native ? fails_without_native
                                        : "the run fails, and no kernel could be blamed";
}

Sentences describe_culprit(const Bisection& result, const Culprit& culprit) {
  Sentences lines{why_blamed(result, culprit)};
  if (culprit.first_bad) {
    lines.push_back("  first bad: " + describe_step(*culprit.first_bad));
    append(lines, describe_finding(*culprit.first_bad), "    ");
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

  report.headline = headline_of(result);
  Sentences explanation{"the run first fails at " + describe_step(result.mismatches.front())};
  append(explanation, report.explanation, "  ");
  std::vector<TestCase> cases;
  for (const Culprit& culprit : result.culprits) {
    const Sentences lines = describe_culprit(result, culprit);
    append(explanation, lines);
    cases.push_back({"culprits", demangle(culprit.name), compare::Verdict::mismatch, lines.front(), lines});
    report.culprits.push_back(why_blamed(result, culprit));
    if (!culprit.first_bad) continue;
    report.culprits.back() += "; first bad: " + describe_step(*culprit.first_bad);
    report.blamed.push_back(&*culprit.first_bad);
  }
  add_doubts(explanation, result);
  add_doubts(report.culprits, result);
  report.explanation = std::move(explanation);
  report.cases.insert(report.cases.begin(), cases.begin(), cases.end());
  return report;
}

}  // namespace lockstep::report
