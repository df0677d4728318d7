#include "report/bisection.h"

#include <fmt/core.h>

#include "base/names.h"

namespace lockstep::report {
namespace {

using compare::Culprit;
using compare::Result;

constexpr const char* fails_without_native = "the run fails with no native kernel at all";

std::string listed(Sentences kernels) {
  for (std::string& name : kernels) name = demangle(name);
  return joined(kernels, ", ");
}

std::string why_blamed(const Culprit& culprit) {
  const std::string name = demangle(culprit.name);
  if (culprit.proof == Culprit::Proof::isolation) return name + " breaks the policy on golden inputs";
  if (!culprit.together_with.empty())
    return fmt::format("{} fails the outputs only together with {}", name, listed(culprit.together_with));
  if (culprit.proof == Culprit::Proof::starting) {
    return name +
           " starts the failure: a chain that begins at its launch fails, and one that begins after it "
           "passes";
  }
  return name + " fails the outputs when it is switched on";
}

void add_doubts(Sentences& lines, const compare::Bisection& bisection) {
  if (bisection.fails_without_native && !bisection.culprits.empty())
    lines.push_back(fmt::format("later, {}", fails_without_native));
  if (!bisection.suspects.empty())
    lines.push_back("neither blamed nor cleared: " + listed(bisection.suspects));
}

}  // namespace

std::span<const Culprit> culprits_of(const Result& result) {
  if (!result.bisection) return {};
  return result.bisection->culprits;
}

std::string bisection_headline(const compare::Bisection& bisection) {
  Sentences names;
  for (const Culprit& culprit : bisection.culprits) names.push_back(culprit.name);
  if (!names.empty()) return "caused by " + listed(names);
  return bisection.fails_without_native ? fails_without_native
                                        : "the run fails, and no kernel could be blamed";
}

Sentences describe_culprit(const Result& result, const Culprit& culprit) {
  Sentences lines{why_blamed(culprit)};
  if (culprit.first_bad) {
    lines.push_back("  first bad: " + describe_step(result, *culprit.first_bad));
    for (const std::string& line : describe_finding(*culprit.first_bad)) lines.push_back("    " + line);
  } else {
    lines.emplace_back(result.goldens == trace::Goldens::readbacks
                           ? "  record with --goldens steps to see its first bad launch"
                           : "  none of its launches was seen to differ on golden inputs");
  }
  lines.push_back("  reproduce: " + culprit.command);
  return lines;
}

Sentences describe_bisection(const Result& result) {
  const compare::StepResult& first = result.mismatches.front();
  Sentences lines{"the run first fails at " + describe_step(result, first)};
  for (const std::string& line : describe_finding(first)) lines.push_back("  " + line);
  for (const Culprit& culprit : culprits_of(result)) {
    for (std::string& line : describe_culprit(result, culprit)) lines.push_back(std::move(line));
  }
  if (result.bisection) add_doubts(lines, *result.bisection);
  return lines;
}

Sentences summarise_culprits(const Result& result) {
  Sentences lines;
  for (const Culprit& culprit : culprits_of(result)) {
    lines.push_back(why_blamed(culprit));
    if (culprit.first_bad) lines.back() += "; first bad: " + describe_step(result, *culprit.first_bad);
  }
  if (result.bisection) add_doubts(lines, *result.bisection);
  return lines;
}

}  // namespace lockstep::report
