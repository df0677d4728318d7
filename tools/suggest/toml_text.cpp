#include "tools/suggest/toml_text.h"

#include <algorithm>

#include "base/names.h"

namespace lockstep::tools {

std::string ascii(const std::string& text) {
  std::string result = text;
  std::ranges::replace_if(
      result, [](unsigned char letter) { return letter < 0x20 || letter > 0x7e; }, '?');
  return result;
}

std::string pattern_for(const std::string& name) {
  std::string pattern = "\"";
  for (const unsigned char letter : name) {
    if (letter < 0x20 || letter > 0x7e) {
      pattern += '?';
      continue;
    }
    if (std::string_view("*?[\\").find(static_cast<char>(letter)) != std::string_view::npos)
      pattern += "\\\\";
    if (letter == '"' || letter == '\\') pattern += '\\';
    pattern += static_cast<char>(letter);
  }
  return pattern + '"';
}

std::optional<std::string> toml_string(const std::string& text) {
  if (printable(text) != text) return std::nullopt;
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

}  // namespace lockstep::tools
