#pragma once

#include "report/wording.h"

namespace lockstep::report {

/// A <testsuite>.
struct JunitSuite {
  std::string name;
  std::vector<Fact> properties;
  std::string cases;  ///< As XML.
  uint64_t tests = 0;
  uint64_t failures = 0;
  uint64_t errors = 0;

  void add_pass(const std::string& group, const std::string& test);
  void add_problem(const std::string& group, const std::string& test, bool mismatch,
                   const std::string& message, const Sentences& lines);
};

JunitSuite junit_suite_of(const compare::Result& result);
std::string junit_document(const std::vector<JunitSuite>& suites);

}  // namespace lockstep::report
