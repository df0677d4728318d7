#pragma once

// A trace's names in the TOML that Lockstep writes. They may hold any bytes, and TOML wants valid UTF-8.

#include <optional>
#include <string>

namespace lockstep::tools {

/// For a comment.
std::string ascii(const std::string& text);
/// A TOML string with a pattern that matches the name.
std::string pattern_for(const std::string& name);
/// A TOML string with exactly this text. Nothing if it has control characters, or is not UTF-8.
std::optional<std::string> toml_string(const std::string& text);

}  // namespace lockstep::tools
