#pragma once

#include <string>

namespace lockstep {

/// Whether a shell pattern, with `*`, `?` and `[...]`, matches the whole text.
bool glob_matches(const std::string& pattern, const std::string& text);

}  // namespace lockstep
