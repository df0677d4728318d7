#pragma once

// The top level of a PTX text, found by matching braces. That is far cheaper than parsing, takes any
// instruction, and needs no library.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::module::ptx {

bool is_in_word(char letter);
/// Takes a word with its leading dot if it has one, or else one character, from `at` on. Empty at the end.
std::string_view take_token(std::string_view text, size_t& at);
/// Moves `at` past the brace that closes the one before it. False if there is none.
bool skip_braces(const std::string& text, size_t& at);

/// Of a function or of variables, outside all functions.
struct Declaration {
  std::string_view text;
  std::string_view head;  ///< The text before its body, its initial value or its semicolon.
  std::vector<std::string_view> names;
  bool is_function = false;
  bool is_kernel = false;
  bool is_numbered = false;  ///< As in `name<3>`.

  /// Empty if it declares several.
  std::string_view name() const { return names.size() == 1 && !is_numbered ? names[0] : std::string_view(); }
};

bool opens_declaration(std::string_view token);
/// Reads the one that starts at `at`. Nothing if it does not end.
std::optional<Declaration> take_declaration(const std::string& text, size_t& at);

}  // namespace lockstep::module::ptx
