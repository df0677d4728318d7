#include "engine/compiler/tokens.h"

#include <algorithm>
#include <string>

namespace lockstep::engine::compiler {
namespace {

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_in_word(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' ||
         static_cast<unsigned char>(c) >= 0x80;
}

size_t through(std::string_view text, std::string_view end, size_t from) {
  const size_t found = text.find(end, from);
  return found == std::string_view::npos ? text.size() : found + end.size();
}

/// Of a backslash that ends its line, with that end.
size_t splice_size(std::string_view text) {
  return text.starts_with("\\\n") ? 2 : text.starts_with("\\\r\n") ? 3 : 0;
}

/// Up to `end`, or to the end of the line. A backslash escapes either.
size_t escaped_size(std::string_view text, char end) {
  size_t size = 1;
  while (size < text.size() && text[size] != end && text[size] != '\n')
    size += text[size] == '\\' ? std::max<size_t>(splice_size(text.substr(size)), 2) : 1;
  return std::min(size, text.size());
}

/// Of the comment or the white space that the text starts with, other than a line's end.
size_t gap_size(std::string_view text) {
  if (text.starts_with("/*")) return through(text, "*/", 2);
  if (text.starts_with("//")) return escaped_size(text, '\n');
  return std::string_view(" \t\r\f\v").find(text[0]) != std::string_view::npos ? 1 : splice_size(text);
}

size_t token_size(std::string_view text) {
  if (text[0] == '"' || text[0] == '\'') {
    const size_t size = escaped_size(text, text[0]);
    return size < text.size() && text[size] == text[0] ? size + 1 : size;
  }
  if (!is_in_word(text[0])) return text.starts_with("::") || text.starts_with("->") ? 2 : 1;
  size_t size = 1;
  while (size < text.size() && (is_in_word(text[size]) || (is_digit(text[0]) && text[size] == '\''))) ++size;
  if (!text.substr(size).starts_with('"') || !is_listed(text.substr(0, size), "R LR uR UR u8R")) return size;
  const size_t opened = through(text, "(", size);
  return through(text, ")" + std::string(text.substr(size + 1, opened - size - 2)) + '"', opened);
}

}  // namespace

bool Token::is_word() const {
  return !text.empty() && !is_digit(text[0]) && is_in_word(text[0]) && is_in_word(text.back());
}

bool Token::is_one_of(std::string_view words) const {
  return is_listed(text, words);
}

std::string_view Directive::text() const {
  return text_between(tokens.front(), tokens.back());
}

Tokens tokenize(std::string_view source) {
  Tokens tokens;
  std::vector<Token>* list = nullptr;  // Null at the start of a line.
  for (uint32_t line = 1; !source.empty();) {
    size_t size = gap_size(source);
    if (source[0] == '\n') {
      size = 1;
      list = nullptr;
    } else if (size == 0) {
      if (list == nullptr && source[0] == '#') {
        tokens.directives.push_back({.position = tokens.code.size()});
        list = &tokens.directives.back().tokens;
      } else if (list == nullptr) {
        list = &tokens.code;
      }
      size = token_size(source);
      list->push_back({source.substr(0, size), line});
    }
    line += std::ranges::count(source.substr(0, size), '\n');
    source.remove_prefix(size);
  }
  return tokens;
}

std::string_view text_between(const Token& first, const Token& last) {
  return {first.text.data(), last.text.data() + last.text.size()};
}

bool is_listed(std::string_view word, std::string_view words) {
  for (size_t start = 0, end = 0; start < words.size(); start = end + 1) {
    end = std::min(words.find(' ', start), words.size());
    const std::string_view item = words.substr(start, end - start);
    const bool is_prefix = item.size() > 1 && item.ends_with('*');
    if (is_prefix ? word.starts_with(item.substr(0, item.size() - 1)) : word == item) return true;
  }
  return false;
}

}  // namespace lockstep::engine::compiler
