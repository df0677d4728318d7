#pragma once

// The result of `lockstep check --native`.

#include "report/terminal.h"
#include "tools/check/check.h"

namespace lockstep::report {

std::string to_text(const tools::PortCheck& check, const Style& style);
/// With the fields of a sound trace's check.
std::string to_json(const tools::PortCheck& check);

}  // namespace lockstep::report
