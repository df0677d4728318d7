#include "base/os/shell.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/names.h"

namespace lockstep {
namespace {

bool is_plain(char character) {
  return std::isalnum(static_cast<uint8_t>(character)) != 0 ||
         std::string_view("_-+./:,=@%").find(character) != std::string_view::npos;
}

}  // namespace

std::string shell_word(const std::string& word) {
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  // What cannot be printed needs the $'...' of bash and zsh.
  const bool escapes = printable(word) != word;
  std::string text = escapes ? "$'" : "'";
  for (const char character : word) {
    if (escapes && !is_plain(character)) {
      text += fmt::format("\\x{:02x}", static_cast<uint8_t>(character));
    } else {
      text += character == '\'' ? R"('\'')" : std::string(1, character);
    }
  }
  return text + '\'';
}

}  // namespace lockstep
