#pragma once

// A result put into words. Text, Markdown, JUnit and the page only lay a Report out, so a command needs one
// report_of() to have them all.

#include <functional>

#include "compare/files/result.h"
#include "report/wording.h"
#include "tools/bisect/result.h"
#include "tools/diff/diff.h"

namespace lockstep::explainer {
struct Result;
}

namespace lockstep::report {

/// Of a list of flaky steps, or of reasons why steps are unchecked. The rest are only counted.
inline constexpr size_t most_listed = 5;

struct Fact {
  std::string name;
  std::string text;
};

/// A row for each kernel, or for each file of a folder. The first column is the name, the last is the
/// worst error, and those between are short.
struct Table {
  struct Row {
    Sentences cells;
    compare::Verdict verdict = compare::Verdict::pass;
  };

  Sentences headings;
  std::vector<Row> rows;
  size_t most_terminal_rows = SIZE_MAX;

  /// Drops rows, those that passed first, and returns how many.
  size_t limit_to(size_t most_rows);
};

/// For JUnit. Only one that does not pass shows its message and lines.
struct TestCase {
  std::string group;
  std::string name;
  compare::Verdict verdict = compare::Verdict::pass;
  std::string message;
  Sentences lines;
};

/// What a command calls its steps.
struct StepNames {
  std::string unit;         ///< "step" or "file".
  std::string preposition;  ///< A mismatch is "at" a step and "in" a file.
  std::function<std::string(const compare::StepResult&)> name;   ///< The kernel, operation or file alone.
  std::function<std::string(const compare::StepResult&)> title;  ///< With its number and frame.
  std::shared_ptr<const ShortNames> kernels = std::make_shared<ShortNames>();
};

/// It refers to its result, which must outlive it.
struct Report {
  /// Fills in what all commands share. `own_facts` go between the counts and the policy.
  Report(const compare::Findings& result, std::string compared, StepNames step_names,
         const std::vector<Fact>& own_facts);

  /// What goes under the headline: the explanation, flaky and unchecked steps, shortfalls and notes.
  Sentences details() const;
  /// The first few steps that do not pass, of those that `belongs` picks.
  Sentences describe_failures(const std::function<bool(const compare::StepResult&)>& belongs) const;

  const compare::Findings& findings;
  std::string subject;  ///< The trace, or the golden file or folder.
  StepNames names;
  bool engine_started = true;
  std::string headline;   ///< What follows the word of the verdict.
  Sentences explanation;  ///< Of the first mismatch.
  Sentences flaky;
  Sentences notes;
  std::vector<Fact> facts;
  Table table;
  std::vector<TestCase> cases;
  Sentences culprits;                              ///< A line each, for the page.
  std::vector<const compare::StepResult*> blamed;  ///< The page shows these steps first.
  uint64_t explained_step = 0;
  Sentences account;  ///< Of one value of that step. The page shows it beside the pixels.
};

/// What a report says beside the result.
struct Context {
  bool redacted = false;  ///< The result has been through redact().
  std::string page;       ///< The path of the HTML page, if there is one.
  std::string next;       ///< The command to run next, quoted for a shell.
};

/// Of all the kernels that the result names.
ShortNames short_names_of(const replay::Result& result);

Report report_of(const compare::FileResult& result);
Report report_of(const replay::Result& result);
Report report_of(const tools::DiffResult& result);
Report report_of(const tools::Bisection& result);
Report report_of(const explainer::Result& result);

}  // namespace lockstep::report
