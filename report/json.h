#pragma once

// Reports for programs. docs/commands.md lists the fields; they are only ever added to.

#include "compare/result.h"
#include "trace/check.h"
#include "trace/summary.h"

namespace lockstep::report {

std::string to_json(const compare::Result& result);
std::string to_json(const trace::Summary& summary);
std::string to_json(const trace::CheckResult& result);

}  // namespace lockstep::report
