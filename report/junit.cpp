#include "report/junit.h"

#include <fmt/core.h>

#include "base/names.h"
#include "report/bisection.h"
#include "report/escape.h"
#include "report/markup.h"

namespace lockstep::report {
namespace {

using compare::Result;
using compare::StepResult;

constexpr size_t most_findings_in_case = 10;

std::string case_opening(const std::string& group, const std::string& test) {
  return fmt::format(R"(    <testcase classname="lockstep.{}" name="{}")", group, escaped(test));
}

std::string counts_of(const JunitSuite& suite) {
  return fmt::format(R"(tests="{}" failures="{}" errors="{}")", suite.tests, suite.failures, suite.errors);
}

template <class Predicate>
Sentences describe_findings(const Result& result, const Predicate& belongs) {
  Sentences lines;
  size_t shown = 0;
  for (const auto* steps : {&result.mismatches, &result.unchecked}) {
    for (const StepResult& step : *steps) {
      if (!belongs(step) || shown++ >= most_findings_in_case) continue;
      lines.push_back(describe_step(result, step));
      for (const std::string& line : describe_finding(step)) lines.push_back("  " + line);
    }
  }
  return lines;
}

void add_replay_cases(JunitSuite& suite, const Result& result) {
  const auto add = [&](const char* group, const std::string& name, const char* unit,
                       const compare::Tally& tally, const auto& belongs) {
    if (tally.mismatched == 0 && tally.unchecked == 0) return suite.add_pass(group, name);
    suite.add_problem(group, name, tally.mismatched != 0,
                      fmt::format("{} mismatched and {} unchecked of {}", tally.mismatched, tally.unchecked,
                                  counted(tally.total(), unit)),
                      describe_findings(result, belongs));
  };
  compare::Tally others = result.steps;
  for (const compare::KernelTally& kernel : result.kernels) {
    add("kernels", demangle(kernel.name), "launch", kernel.launches,
        [&](const StepResult& step) { return step.launch != 0 && step.kernel == kernel.name; });
    others.checked -= kernel.launches.checked;
    others.mismatched -= kernel.launches.mismatched;
    others.unchecked -= kernel.launches.unchecked;
  }
  if (others.total() != 0)
    add("run", "other steps", "step", others, [](const StepResult& step) { return step.launch == 0; });
}

void add_file_cases(JunitSuite& suite, const Result& result, const compare::FileComparison& files) {
  uint64_t number = 0;
  for (const compare::FileComparison::Pair& pair : files.pairs) {
    ++number;
    const StepResult outcome{.status = pair.status};
    if (outcome.passed()) {
      suite.add_pass("files", name_of(pair));
    } else {
      suite.add_problem(
          "files", name_of(pair), outcome.is_mismatch(), to_string(pair.status),
          describe_findings(result, [&](const StepResult& step) { return step.step == number; }));
    }
  }
}

}  // namespace

void JunitSuite::add_pass(const std::string& group, const std::string& test) {
  ++tests;
  cases += case_opening(group, test) + "/>\n";
}

void JunitSuite::add_problem(const std::string& group, const std::string& test, bool mismatch,
                             const std::string& message, const Sentences& lines) {
  ++tests;
  ++(mismatch ? failures : errors);
  cases += fmt::format("{0}>\n      <{1} type=\"{2}\" message=\"{3}\">{4}</{1}>\n    </testcase>\n",
                       case_opening(group, test), mismatch ? "failure" : "error",
                       mismatch ? "mismatch" : "incomplete", escaped(message), escaped(lines));
}

std::string junit_document(const std::vector<JunitSuite>& suites) {
  JunitSuite all;
  for (const JunitSuite& suite : suites) {
    all.tests += suite.tests;
    all.failures += suite.failures;
    all.errors += suite.errors;
    all.cases += fmt::format("  <testsuite name=\"{}\" {} skipped=\"0\">\n    <properties>\n",
                             escaped(suite.name), counts_of(suite));
    for (const Fact& fact : suite.properties)
      all.cases += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", fact.name, escaped(fact.text));
    all.cases += "    </properties>\n" + suite.cases + "  </testsuite>\n";
  }
  return fmt::format("{} {}>\n{}</testsuites>\n", junit_opening, counts_of(all), all.cases);
}

JunitSuite junit_suite_of(const Result& result) {
  JunitSuite suite{target_of(result), facts(result)};
  for (const compare::Culprit& culprit : culprits_of(result)) {
    const Sentences lines = describe_culprit(result, culprit);
    suite.add_problem("culprits", demangle(culprit.name), true, lines.front(), lines);
  }
  if (result.files) {
    add_file_cases(suite, result, *result.files);
  } else {
    add_replay_cases(suite, result);
  }
  if (result.shortfalls.empty() && result.steps.unchecked == 0 && result.steps.checked != 0) {
    suite.add_pass("run", "everything was checked");
  } else {
    suite.add_problem("run", "everything was checked", false,
                      !result.shortfalls.empty()  ? result.shortfalls.front()
                      : result.steps.total() == 0 ? "nothing was compared"
                                                  : fmt::format("{} unchecked", result.steps.unchecked),
                      result.shortfalls);
  }
  std::vector<Fact>& properties = suite.properties;
  properties.insert(properties.begin(), {"verdict", to_string(result.verdict())});
  for (const std::string& note : notes(result)) properties.push_back({"note", note});
  return suite;
}

std::string to_junit(const Result& result) {
  return junit_document({junit_suite_of(result)});
}

std::string unfinished_junit() {
  JunitSuite suite{"lockstep"};
  suite.add_problem("run", "everything was checked", false, "the run did not finish", {});
  return junit_document({suite});
}

}  // namespace lockstep::report
