#pragma once

// The errors in a compiler's log.

#include <optional>
#include <string>
#include <vector>

namespace lockstep::engine::compiler {

/// A compiler knows the user's files by names that start with this, and go on with the file's number.
constexpr std::string_view source_prefix = "lockstep-sources/";

struct Diagnostic {
  /// The place in the user's files, or the one that leads to an error in another header.
  std::optional<size_t> file;
  uint32_t line = 0;
  uint32_t column = 0;  ///< 0 if it is not known.
  std::string message;

  bool says(std::string_view words) const { return message.find(words) != std::string::npos; }
  bool is_of_unknown_name() const { return says("undefined") || says("undeclared") || says("unknown type"); }
  /// The names that the message puts in quotes.
  std::vector<std::string> quoted() const;
};

/// Reads the logs of both compilers.
std::vector<Diagnostic> errors_in(std::string_view log);

}  // namespace lockstep::engine::compiler
