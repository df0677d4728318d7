#pragma once

// Reports for continuous integration. Text from a trace never becomes markup.

#include "compare/result.h"
#include "report/context.h"

namespace lockstep::report {

/// A test case for each kernel or file, one for other steps, and one for the run as a whole. A mismatch is a
/// failure, and what could not be checked is an error: nothing is ever "skipped", which shows as green.
std::string to_junit(const compare::Result& result);
/// One error, for a run that has not reached a verdict.
std::string unfinished_junit();

/// GitHub's flavour.
std::string to_markdown(const compare::Result& result, const Context& context);

/// How those documents start.
inline constexpr std::string_view junit_opening =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"lockstep\"";
inline constexpr std::string_view markdown_opening = "## Lockstep: ";

}  // namespace lockstep::report
