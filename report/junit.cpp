#include "report/junit.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/escape.h"

namespace lockstep::report {
namespace {

using compare::Verdict;

std::string counts_of(const std::vector<TestCase>& cases) {
  return fmt::format(R"(tests="{}" failures="{}" errors="{}")", cases.size(),
                     std::ranges::count(cases, Verdict::mismatch, &TestCase::verdict),
                     std::ranges::count(cases, Verdict::incomplete, &TestCase::verdict));
}

std::string xml_of(const TestCase& test) {
  const std::string opening =
      fmt::format(R"(    <testcase classname="lockstep.{}" name="{}")", test.group, escaped(test.name));
  if (test.verdict == Verdict::pass) return opening + "/>\n";
  return fmt::format("{0}>\n      <{1} type=\"{2}\" message=\"{3}\">{4}</{1}>\n    </testcase>\n", opening,
                     test.verdict == Verdict::mismatch ? "failure" : "error", to_string(test.verdict),
                     escaped(test.message), escaped(test.lines));
}

}  // namespace

std::string junit_document(const std::vector<JunitSuite>& suites) {
  std::string xml;
  std::vector<TestCase> all;
  for (const JunitSuite& suite : suites) {
    all.insert(all.end(), suite.cases.begin(), suite.cases.end());
    xml += fmt::format("  <testsuite name=\"{}\" {} skipped=\"0\">\n    <properties>\n", escaped(suite.name),
                       counts_of(suite.cases));
    for (const Fact& fact : suite.properties)
      xml += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", fact.name, escaped(fact.text));
    xml += "    </properties>\n";
    for (const TestCase& test : suite.cases) xml += xml_of(test);
    xml += "  </testsuite>\n";
  }
  return fmt::format("{} {}>\n{}</testsuites>\n", junit_opening, counts_of(all), xml);
}

JunitSuite junit_suite_of(const Report& report) {
  const compare::Tally& steps = report.findings.steps;
  JunitSuite suite{report.subject, report.facts, report.cases};
  suite.properties.insert(suite.properties.begin(), {"verdict", to_string(report.findings.verdict())});
  for (const std::string& note : report.notes) suite.properties.push_back({"note", note});
  const Sentences shortfalls = to_sentences(report.findings.shortfalls);
  const bool is_complete = shortfalls.empty() && steps.unchecked == 0 && steps.checked != 0;
  const std::string message = !shortfalls.empty()  ? shortfalls.front()
                              : steps.total() == 0 ? "nothing was compared"
                                                   : fmt::format("{} unchecked", steps.unchecked);
  suite.cases.push_back({"run", "everything was checked", is_complete ? Verdict::pass : Verdict::incomplete,
                         message, shortfalls});
  return suite;
}

std::string to_junit(const Report& report) {
  return junit_document({junit_suite_of(report)});
}

std::string unfinished_junit() {
  const TestCase test{"run", "everything was checked", Verdict::incomplete, "the run did not finish"};
  return junit_document({{.name = "lockstep", .cases = {test}}});
}

}  // namespace lockstep::report
