#pragma once

#include <string_view>

#include "base/bytes.h"
#include "base/error.h"

namespace lockstep::module::ptx {

enum class TokenKind : uint8_t { word, dotted, integer, f32, f64, string, punctuation, end };

struct Token {
  TokenKind kind = TokenKind::end;
  std::string_view text;  ///< As written: a dotted word has its dot, and a string its quotes.
  uint64_t value = 0;     ///< The bits of a number.
  uint32_t line = 1;
  uint32_t column = 1;
};

template <class... Args>
[[noreturn]] void fail_at(const Token& token, fmt::format_string<Args...> format, Args&&... args) {
  fail("PTX line {}, column {}: {}", token.line, token.column,
       fmt::format(format, std::forward<Args>(args)...));
}

/// For what may well be valid PTX. `what` names the feature.
[[noreturn]] void refuse_at(const Token& token, std::string_view what);

/// The token as a message shows it: quoted, shortened and safe to print.
std::string quote(const Token& token);

/// Splits PTX text into tokens, with a look-ahead of two.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  const Token& peek() const { return first_; }
  const Token& peek_second() const { return second_; }
  Token take();

  bool at(std::string_view text) const { return first_.text == text; }
  bool at(TokenKind kind) const { return first_.kind == kind; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// `what` names the token for the message, as in "a name".
  Token expect(TokenKind kind, std::string_view what);
  /// PTX gains directives with every version, so one that is out of place is Unsupported.
  [[noreturn]] void fail_expected(std::string_view what) const;

  /// Held for each level of braces, brackets or operators, so that recursion is bounded.
  class Nesting {
   public:
    explicit Nesting(Lexer& lexer);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    unsigned& depth_;
  };

 private:
  char character(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  Token here() const;
  Token scan();
  void skip_blanks();
  void skip_word();
  void skip_string(const Token& start);
  void scan_number(Token& token);

  std::string_view text_;
  size_t at_ = 0;
  size_t line_start_ = 0;
  uint32_t line_ = 1;
  unsigned depth_ = 0;
  Token first_;
  Token second_;
};

}  // namespace lockstep::module::ptx
