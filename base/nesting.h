#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// Of TOML or JSON, before a library that would recurse or allocate for every level parses it. Throws an
/// Error that starts "FILE:LINE: " if brackets, or the parts of a dotted key, go deeper than limits::nesting.
void refuse_deep_nesting(std::string_view text, const std::string& file);

}  // namespace lockstep
