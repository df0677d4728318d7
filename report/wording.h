#pragma once

// The sentences that all reports for people share. They hold text from a trace as it is: each format
// escapes them in its own way.

#include "base/joined.h"
#include "compare/result.h"

namespace lockstep::report {

using Sentences = std::vector<std::string>;

struct Fact {
  std::string name;
  std::string text;
};

/// As in "1.5 MiB".
std::string human_bytes(uint64_t bytes);
/// As in "1 step" and "2 launches".
std::string counted(uint64_t count, const std::string& noun);

/// The trace, or the golden file or folder.
const std::string& target_of(const compare::Result& result);

/// As in "PASS".
const char* verdict_word(compare::Verdict verdict);
/// What follows that word.
std::string headline(const compare::Result& result);

std::string describe_device(const std::string& name, const std::string& architecture,
                            const std::string& driver);
/// As in "step 9 (frame 1), launch 1 of blur (native)".
std::string describe_step(const compare::Result& result, const compare::StepResult& step);
/// Its kernel, file or operation.
std::string name_of(const compare::Result& result, const compare::StepResult& step);
const std::string& name_of(const compare::FileComparison::Pair& pair);
/// Empty if nothing differs.
std::string describe_worst(const compare::WorstError& worst);
/// Its name first, then indented lines.
Sentences describe_difference(const compare::Difference& difference);
/// Why it faulted or is unchecked, and how it differs.
Sentences describe_finding(const compare::StepResult& step);

/// The launches that did not run where they were meant to, and then the result's own notes.
Sentences notes(const compare::Result& result);
/// The first mismatch, unchecked steps by reason, shortfalls and notes.
Sentences details(const compare::Result& result);
/// The counts of steps, the engine, and where the goldens came from.
std::vector<Fact> facts(const compare::Result& result);

}  // namespace lockstep::report
