#pragma once

#include <array>
#include <map>
#include <optional>

#include "module/ptx/lexer.h"

namespace lockstep::explainer {

/// Follows the `.file` and `.loc` directives of PTX that parses.
class SourceLines {
 public:
  using Position = std::array<uint64_t, 3>;  ///< File, line and column. Line 0 is none.
  /// A position, and those of the calls that it was inlined at.
  using Stack = std::vector<Position>;

  /// Reads such a directive if one is next.
  bool accept(module::ptx::Lexer& lexer);
  void forget_position() { current_.clear(); }
  const Stack& stack() const { return current_; }

  /// As in "blur.cu:12", once all files are known. Code that was inlined from the toolkit's headers counts as
  /// the line that called it.
  std::string describe(const Stack& stack) const;

 private:
  std::map<uint64_t, std::string> files_;
  std::map<Position, Stack> stacks_;  ///< The latest that started at each position.
  Stack current_;
};

}  // namespace lockstep::explainer
