#pragma once

#include "report/report.h"

namespace lockstep::report {

/// GitHub's flavour. Text from a trace never becomes markup.
std::string to_markdown(const Report& report, const Context& context);

/// How every such document starts.
inline constexpr std::string_view markdown_opening = "## Lockstep: ";

}  // namespace lockstep::report
