#include "report/escape.h"

#include <fmt/core.h>

#include <cctype>

#include "base/names.h"

namespace lockstep::report {

std::string escaped(const std::string& text) {
  std::string result;
  for (const char character : printable(text)) {
    switch (character) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      default: result += character;
    }
  }
  return result;
}

std::string escaped(const Sentences& lines) {
  std::string text;
  for (const std::string& line : lines) text += escaped(line) + '\n';
  return text;
}

/// Markdown goes on inside a <code> element, so what could start emphasis, a link or a cell is a number.
std::string inline_code(const std::string& name) {
  const std::string text = escaped(name);
  const auto in_word = [&](size_t at) {
    return at < text.size() && std::isalnum(static_cast<uint8_t>(text[at])) != 0;
  };
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    const bool special = std::string_view("\\`*[]|~$@").find(character) != std::string_view::npos ||
                         (character == '_' && !(in_word(at - 1) && in_word(at + 1))) ||
                         (character == ':' && text[at + 1] == '/') ||
                         (character == '.' && result.ends_with("www"));
    result += special ? fmt::format("&#{};", static_cast<int>(character)) : std::string(1, character);
  }
  return "<code>" + result + "</code>";
}

}  // namespace lockstep::report
