#include "module/ptx/outline.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <utility>

namespace lockstep::module::ptx {
namespace {

/// The position of the last character of the comment or string that starts at `at`, or `at` if none does.
size_t skip_quoted(std::string_view text, size_t at) {
  size_t last = at;
  if (text.compare(at, 2, "//") == 0) {
    last = text.find('\n', at);
  } else if (text.compare(at, 2, "/*") == 0) {
    last = std::min(text.find("*/", at + 2), text.size()) + 1;
  } else if (text[at] == '"') {
    for (++last; last < text.size() && text[last] != '"';) last += text[last] == '\\' ? 2 : 1;
  }
  return std::min(last, text.size() - 1);
}

}  // namespace

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$' ||
         letter == '%';
}

std::string_view take_token(std::string_view text, size_t& at) {
  for (; at < text.size(); ++at) {
    if (text[at] == '/' || text[at] == '"') {
      const size_t from = std::exchange(at, skip_quoted(text, at));
      if (at != from) continue;
    }
    if (std::isspace(static_cast<unsigned char>(text[at])) != 0) continue;
    const size_t start = at++;
    if (text[start] == '.' || is_in_word(text[start])) {
      while (at < text.size() && is_in_word(text[at])) ++at;
    }
    return text.substr(start, at - start);
  }
  return {};
}

bool skip_braces(const std::string& text, size_t& at) {
  for (size_t depth = 1; depth != 0; ++at) {
    at += std::strcspn(text.c_str() + at, "{}/\"");
    if (text[at] == '\0') return false;
    if (text[at] == '{') ++depth;
    if (text[at] == '}') --depth;
    if (text[at] == '/' || text[at] == '"') at = skip_quoted(text, at);
  }
  return true;
}

bool opens_declaration(std::string_view token) {
  constexpr std::array<std::string_view, 9> openings{".visible", ".weak",   ".extern", ".common", ".entry",
                                                     ".func",    ".global", ".const",  ".shared"};
  return std::ranges::count(openings, token) != 0;
}

std::optional<Declaration> take_declaration(const std::string& text, size_t& at) {
  const size_t start = at;
  const auto so_far = [&](size_t end) { return std::string_view(text).substr(start, end - start); };
  Declaration found;
  bool wants_name = true;
  int parentheses = 0;
  for (std::string_view token, last; !(token = take_token(text, at)).empty(); last = token) {
    found.is_kernel |= token == ".entry";
    found.is_function |= found.is_kernel || token == ".func";
    parentheses += token == "(" ? 1 : token == ")" ? -1 : 0;
    if (parentheses != 0) continue;
    wants_name |= token == "," && !found.is_function;
    if (wants_name && is_in_word(token[0]) && (token[0] < '0' || token[0] > '9')) {
      found.names.push_back(token);
      wants_name = false;
    }
    found.is_numbered |= token == "<" && !found.names.empty() && last.data() == found.names.back().data();
    // A pragma may stand between a kernel's parameters and its body.
    const bool ends = token == "{" ? found.is_function : token == ";" && last != ".pragma";
    if (found.head.empty() && (ends || token == "=")) found.head = so_far(at - 1);
    if (token == "{" && !skip_braces(text, at)) break;
    if (ends) {
      found.text = so_far(at);
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace lockstep::module::ptx
