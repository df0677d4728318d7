#pragma once

// C++ source as tokens, with no preprocessing. Any text gives some result.

#include <cstdint>
#include <string_view>
#include <vector>

namespace lockstep::engine::compiler {

struct Token {
  std::string_view text;  ///< Within the source. Only `::` and `->` join punctuation.
  uint32_t line = 0;

  bool operator==(std::string_view other) const { return text == other; }
  /// A name or a keyword.
  bool is_word() const;
  /// Whether it is among `words`, which are separated by spaces.
  bool is_one_of(std::string_view words) const;
};

struct Directive {
  std::vector<Token> tokens;  ///< From `#` on.
  size_t position = 0;        ///< The number of tokens of code before it.

  /// Empty past the end.
  Token operator[](size_t nth) const { return nth < tokens.size() ? tokens[nth] : Token(); }
  std::string_view name() const { return (*this)[1].text; }
  std::string_view text() const;
};

struct Tokens {
  std::vector<Token> code;
  std::vector<Directive> directives;
};

Tokens tokenize(std::string_view source);

/// The source from `first` to the end of `last`.
std::string_view text_between(const Token& first, const Token& last);

/// Whether `word` is among `words`, which are separated by spaces. One that ends in `*` is a prefix.
bool is_listed(std::string_view word, std::string_view words);

}  // namespace lockstep::engine::compiler
