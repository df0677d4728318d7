#pragma once

// A first policy for ports. Its rules have no limits, so they ask for identical bits until someone adds one.

#include "base/kernels/short_names.h"
#include "tools/port/survey.h"

namespace lockstep::tools {

/// Commented TOML, with a rule for each output of those kernels. Each rule matches something in the trace.
std::string output_rules(const trace::Reader& reader, const std::vector<const KernelSurvey*>& kernels,
                         const ShortNames& names);

/// For a trace that has goldens only for its readbacks.
std::string readback_rules(const Survey& survey);

}  // namespace lockstep::tools
