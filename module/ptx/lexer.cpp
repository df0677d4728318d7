#include "module/ptx/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/limits.h"
#include "base/names.h"

namespace lockstep::module::ptx {
namespace {

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_word(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

/// What the preprocessor leaves: `#line 5 "a.cu"` or `# 5 "a.cu"`.
bool is_line_marker(std::string_view text) {
  if (!text.starts_with('#')) return false;
  text.remove_prefix(std::min(text.find_first_not_of(" \t", 1), text.size()));
  return text.starts_with("line") || (!text.empty() && is_digit(text[0]));
}

template <class T, class... Base>
T convert(const Token& token, std::string_view digits, Base... base) {
  T value{};
  const char* end = digits.data() + digits.size();
  const auto result = std::from_chars(digits.data(), end, value, base...);
  if (result.ec == std::errc::result_out_of_range) fail_at(token, "{} is out of range", quote(token));
  if (result.ec != std::errc{} || result.ptr != end) fail_at(token, "{} is not a number", quote(token));
  return value;
}

}  // namespace

std::string quote(const Token& token) {
  constexpr size_t longest = 80;
  if (token.kind == TokenKind::end) return "the end of the text";
  return fmt::format("'{}{}'", printable(std::string(token.text.substr(0, longest))),
                     token.text.size() > longest ? "..." : "");
}

void refuse_at(const Token& token, std::string_view what) {
  fail<Unsupported>("PTX line {}, column {}: {} is not supported", token.line, token.column, what);
}

Lexer::Nesting::Nesting(Lexer& lexer) : depth_(lexer.depth_) {
  if (depth_ == limits::ptx_nesting) fail_at(lexer.peek(), "nested more than {} deep", limits::ptx_nesting);
  ++depth_;
}

Lexer::Lexer(std::string_view text) : text_(text.substr(0, text.find_last_not_of('\0') + 1)) {
  if (text_.size() > INT32_MAX) fail_at(here(), "the text is longer than 2 GiB");
  first_ = scan();
  second_ = scan();
}

Token Lexer::take() {
  const Token taken = first_;
  first_ = second_;
  second_ = scan();
  return taken;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail_expected(fmt::format("'{}'", text));
}

Token Lexer::expect(TokenKind kind, std::string_view what) {
  if (!at(kind)) fail_expected(what);
  return take();
}

void Lexer::fail_expected(std::string_view what) const {
  if (at(TokenKind::dotted)) refuse_at(first_, fmt::format("{} in place of {}", quote(first_), what));
  fail_at(first_, "expected {}, found {}", what, quote(first_));
}

Token Lexer::here() const {
  return {.line = line_, .column = static_cast<uint32_t>(at_ - line_start_ + 1)};
}

void Lexer::skip_blanks() {
  const auto advance = [&] {
    if (text_[at_++] != '\n') return;
    ++line_;
    line_start_ = at_;
  };
  while (true) {
    const char c = character();
    if (c == ' ' || (c >= '\t' && c <= '\r')) {
      advance();
    } else if ((c == '/' && character(1) == '/') || is_line_marker(text_.substr(at_))) {
      at_ = std::min(text_.find('\n', at_), text_.size());
    } else if (c == '/' && character(1) == '*') {
      const size_t end = text_.find("*/", at_ + 2);
      if (end == std::string_view::npos) fail_at(here(), "the comment never ends");
      while (at_ < end + 2) advance();
    } else {
      return;
    }
  }
}

void Lexer::skip_word() {
  while (is_word(character())) ++at_;
}

void Lexer::skip_string(const Token& start) {
  for (++at_; character() != '"'; ++at_) {
    if (character() == '\\') ++at_;
    if (at_ >= text_.size() || character() == '\n') fail_at(start, "the string never ends");
  }
  ++at_;
}

void Lexer::scan_number(Token& token) {
  const size_t start = at_;
  const char prefix = character() == '0' ? static_cast<char>(character(1) | 0x20) : '\0';
  const bool prefixed = prefix == 'x' || prefix == 'b' || prefix == 'f' || prefix == 'd';
  skip_word();
  if (!prefixed && character() == '.') {
    ++at_;
    skip_word();
  }
  if (!prefixed && (text_[at_ - 1] | 0x20) == 'e' && (character() == '+' || character() == '-')) {
    ++at_;
    skip_word();
  }
  std::string_view digits = token.text = text_.substr(start, at_ - start);

  if (prefix == 'f' || prefix == 'd') {
    token.kind = prefix == 'f' ? TokenKind::f32 : TokenKind::f64;
    const size_t count = prefix == 'f' ? 8 : 16;
    if (digits.size() != 2 + count) fail_at(token, "{} needs {} hexadecimal digits", quote(token), count);
    token.value = convert<uint64_t>(token, digits.substr(2), 16);
  } else if (!prefixed && digits.find_first_of(".eE") != std::string_view::npos) {
    token.kind = TokenKind::f64;
    token.value = std::bit_cast<uint64_t>(convert<double>(token, digits));
  } else {
    token.kind = TokenKind::integer;
    if (digits.back() == 'U') digits.remove_suffix(1);
    const int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : digits.front() == '0' ? 8 : 10;
    token.value = convert<uint64_t>(token, digits.substr(prefixed ? 2 : 0), base);
  }
}

Token Lexer::scan() {
  static constexpr std::array<std::string_view, 8> pairs{"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
  skip_blanks();
  Token token = here();
  if (at_ == text_.size()) return token;

  const size_t start = at_;
  const char c = character();
  // The dot of `tex.2d` starts a modifier, and that of `, .5` a number.
  const bool follows_word = at_ > 0 && is_word(text_[at_ - 1]);
  if (is_digit(c) || (c == '.' && is_digit(character(1)) && !follows_word)) {
    token.kind = TokenKind::integer;
    scan_number(token);
  } else if (is_word(c) || (c == '%' && is_word(character(1)))) {
    token.kind = TokenKind::word;
    ++at_;
    skip_word();
  } else if (c == '.' && is_word(character(1))) {
    token.kind = TokenKind::dotted;
    ++at_;
    skip_word();
    while (character() == ':' && character(1) == ':') {
      at_ += 2;
      skip_word();
    }
  } else if (c == '"') {
    token.kind = TokenKind::string;
    skip_string(token);
  } else if (std::string_view("{}[]()<>,;:@!|+-*/%&^~?=").find(c) != std::string_view::npos) {
    token.kind = TokenKind::punctuation;
    at_ += std::ranges::find(pairs, text_.substr(at_, 2)) != pairs.end() ? 2 : 1;
  } else {
    fail_at(token, "unexpected byte 0x{:02x}", static_cast<uint8_t>(c));
  }
  token.text = text_.substr(start, at_ - start);
  return token;
}

}  // namespace lockstep::module::ptx
