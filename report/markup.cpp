#include "report/markup.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/names.h"
#include "report/bisection.h"
#include "report/wording.h"

namespace lockstep::report {
namespace {

using compare::Result;
using compare::StepResult;

constexpr size_t most_findings_in_case = 10;
constexpr size_t most_markdown_rows = 200;

/// For XML and HTML, in text or between double quotes.
std::string escaped(const std::string& text) {
  std::string result;
  for (const char character : printable(text)) {
    switch (character) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      default: result += character;
    }
  }
  return result;
}

std::string escaped(const Sentences& lines) {
  std::string text;
  for (const std::string& line : lines) text += escaped(line) + '\n';
  return text;
}

/// Markdown goes on inside a <code> element, so what could start emphasis, a link or a cell is a number.
std::string inline_code(const std::string& name) {
  const std::string text = escaped(name);
  const auto in_word = [&](size_t at) {
    return at < text.size() && std::isalnum(static_cast<uint8_t>(text[at])) != 0;
  };
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    const bool special = std::string_view("\\`*[]|~$@").find(character) != std::string_view::npos ||
                         (character == '_' && !(in_word(at - 1) && in_word(at + 1))) ||
                         (character == ':' && text[at + 1] == '/') ||
                         (character == '.' && result.ends_with("www"));
    result += special ? fmt::format("&#{};", static_cast<int>(character)) : std::string(1, character);
  }
  return "<code>" + result + "</code>";
}

class Suite {
 public:
  void add_pass(const std::string& group, const std::string& name) {
    cases_ += opening(group, name) + "/>\n";
  }

  void add_problem(const std::string& group, const std::string& name, bool mismatch,
                   const std::string& message, const Sentences& lines) {
    ++(mismatch ? failures_ : errors_);
    cases_ += fmt::format("{0}>\n      <{1} type=\"{2}\" message=\"{3}\">{4}</{1}>\n    </testcase>\n",
                          opening(group, name), mismatch ? "failure" : "error",
                          mismatch ? "mismatch" : "incomplete", escaped(message), escaped(lines));
  }

  std::string document(const std::string& name, const std::vector<Fact>& facts) const {
    const std::string counts =
        fmt::format(R"(tests="{}" failures="{}" errors="{}")", tests_, failures_, errors_);
    std::string properties;
    for (const Fact& fact : facts)
      properties +=
          fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", fact.name, escaped(fact.text));
    return fmt::format(
        "{0} {1}>\n  <testsuite name=\"{2}\" {1} skipped=\"0\">\n    <properties>\n{3}    </properties>\n{4} "
        " </testsuite>\n</testsuites>\n",
        junit_opening, counts, escaped(name), properties, cases_);
  }

 private:
  std::string opening(const std::string& group, const std::string& name) {
    ++tests_;
    return fmt::format(R"(    <testcase classname="lockstep.{}" name="{}")", group, escaped(name));
  }

  std::string cases_;
  uint64_t tests_ = 0;
  uint64_t failures_ = 0;
  uint64_t errors_ = 0;
};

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

void add_replay_cases(Suite& suite, const Result& result) {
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

void add_file_cases(Suite& suite, const Result& result, const compare::FileComparison& files) {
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

std::string markdown_table(Table table) {
  if (table.rows.empty()) return "";
  const size_t dropped = table.limit_to(most_markdown_rows);
  std::string text = "| " + joined(table.headings, " | ") + " |\n|---|";
  for (size_t column = 2; column < table.headings.size(); ++column) text += "--:|";
  text += "---|\n";
  for (Table::Row& row : table.rows) {
    row.cells.front() = inline_code(row.cells.front());
    text += "| " + joined(row.cells, " | ") + " |\n";
  }
  return text + (dropped == 0 ? "\n" : fmt::format("\nAnd {} more.\n\n", dropped));
}

}  // namespace

std::string to_junit(const Result& result) {
  Suite suite;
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
  std::vector<Fact> properties = facts(result);
  properties.insert(properties.begin(), {"verdict", to_string(result.verdict())});
  for (const std::string& note : notes(result)) properties.push_back({"note", note});
  return suite.document(subject_of(result), properties);
}

std::string unfinished_junit() {
  Suite suite;
  suite.add_problem("run", "everything was checked", false, "the run did not finish", {});
  return suite.document("lockstep", {});
}

std::string to_markdown(const Result& result, const Context& context) {
  std::string text = fmt::format("{}{}\n\n{}\n\n", markdown_opening, verdict_word(result.verdict()),
                                 inline_code(headline(result)));
  if (const Sentences lines = details(result); !lines.empty())
    text += "<pre>\n" + escaped(lines) + "</pre>\n\n";
  text += markdown_table(table_of(result));
  for (const Fact& fact : facts(result)) text += fmt::format("- {}: {}\n", fact.name, inline_code(fact.text));
  if (!context.page.empty()) text += "- report: " + inline_code(context.page) + '\n';
  if (!context.next.empty()) text += "\nRun next:\n\n<pre>\n" + escaped(context.next) + "\n</pre>\n";
  return text;
}

}  // namespace lockstep::report
