#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// Throws an Error that starts "FILE:LINE: " if the brackets or dotted keys of TOML or JSON text go deeper
/// than limits::nesting. Call it before parsing, since the parsers recurse or allocate for every level.
void refuse_deep_nesting(std::string_view text, const std::string& file);

}  // namespace lockstep
