#pragma once

#include "tools/explain/result.h"

namespace lockstep::report {

/// As in "0x3c00", with two digits for each byte.
std::string bits_of(const explainer::Value& value);
/// As in "1.5", "(1, 2)" for a pair, or "true".
std::string numbers_of(const explainer::Value& value);

}  // namespace lockstep::report
