#pragma once

// JUnit XML. A mismatch is a failure, and what could not be checked is an error: nothing is ever "skipped",
// which shows as green.

#include "report/report.h"

namespace lockstep::report {

/// A <testsuite>.
struct JunitSuite {
  std::string name;
  std::vector<Fact> properties;
  std::vector<TestCase> cases;
};

/// The report's cases, and one for the run as a whole.
JunitSuite junit_suite_of(const Report& report);
std::string junit_document(const std::vector<JunitSuite>& suites);
std::string to_junit(const Report& report);
/// One error, for a run that has not reached a verdict.
std::string unfinished_junit();

/// How every such document starts.
inline constexpr std::string_view junit_opening =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"lockstep\"";

}  // namespace lockstep::report
