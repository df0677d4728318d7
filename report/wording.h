#pragma once

// The sentences that all reports for people share. They hold text from a trace as it is: each format
// escapes them in its own way.

#include "base/joined.h"
#include "base/kernels/short_names.h"
#include "compare/result.h"

namespace lockstep::report {

using Sentences = std::vector<std::string>;

void append(Sentences& lines, const Sentences& more, const char* indent = "");
/// Adds `opening` and `text`. If that has further lines, as a traceback does, they are indented.
void add_lines(Sentences& lines, const std::string& opening, const std::string& text);
Sentences to_sentences(const std::vector<compare::Remark>& remarks);

/// As in "1.5 MiB".
std::string human_bytes(uint64_t bytes);
/// As in "1 step" and "2 launches".
std::string counted(uint64_t count, const std::string& noun);
/// As in "PASS".
const char* verdict_word(compare::Verdict verdict);

std::string describe_device(const std::string& name, const std::string& architecture,
                            const std::string& driver);
/// As in "step 9 (frame 1), launch 1 of blur (native)".
std::string describe_step(const compare::StepResult& step, const ShortNames& names = {});
/// Empty if nothing differs.
std::string describe_worst(const compare::WorstError& worst);
/// The name of what differs, then indented lines that say how.
Sentences describe_difference(const compare::Difference& difference);
/// Empty if it is unknown.
std::string describe_source(compare::ErrorSource source);
/// Why a step faulted or is unchecked, and how it differs.
Sentences describe_finding(const compare::StepResult& step);

}  // namespace lockstep::report
