#include "base/os/shell.h"

#include <algorithm>
#include <cctype>

#include "base/names.h"

namespace lockstep {
namespace {

bool is_plain(char character) {
  return std::isalnum(static_cast<uint8_t>(character)) != 0 ||
         std::string_view(R"(_-+./\:=)").find(character) != std::string_view::npos;
}

/// PowerShell expands the first two, and takes typographic quotes for plain ones.
bool needs_backtick(std::string_view text) {
  return text.starts_with('$') || text.starts_with('`') || text.starts_with("“") || text.starts_with("”") ||
         text.starts_with("„");
}

}  // namespace

// Double quotes, and a doubled one inside them, mean the same to cmd and PowerShell. The backtick is
// PowerShell's alone: cmd passes it on, which changes the word but runs nothing.
std::string shell_word(const std::string& word) {
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  const std::string shown = printable(word);
  std::string text = "\"";
  // A program halves the backslashes before a quote.
  const auto add_quote = [&] { text.append(text.size() - text.find_last_not_of('\\') - 1, '\\') += '"'; };
  for (std::string_view rest = shown; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.front() == '"') add_quote();
    if (needs_backtick(rest)) text += '`';
    text += rest.front();
  }
  add_quote();
  return text;
}

}  // namespace lockstep
