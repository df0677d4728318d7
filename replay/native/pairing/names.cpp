#include "replay/native/pairing/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/joined.h"
#include "base/names.h"
#include "engine/compiler/compiler.h"

namespace lockstep::replay {

std::string comparable_name(const std::string& mangled) {
  return engine::compiler::with_cuda_types(demangle(mangled));
}

std::string unqualified_name(const std::string& mangled) {
  // The last word outside all brackets, since parameters and template arguments follow the name.
  std::string word;
  bool has_ended = false;
  int depth = 0;
  for (const char letter : comparable_name(mangled)) {
    const std::string_view one(&letter, 1);
    depth += one.find_first_of("(<[{") == 0 ? 1 : 0;
    if (depth == 0 && letter != ' ' && letter != ':') {
      if (std::exchange(has_ended, false)) word.clear();
      word += letter;
    } else {
      has_ended = true;
    }
    depth -= one.find_first_of(")>]}") == 0 ? 1 : 0;
  }
  return word;
}

bool is_spelling_of(const std::string& typed, const std::string& mangled) {
  const std::string meant = comparable_name(typed);
  const std::string name = comparable_name(mangled);
  return meant == name || meant == without_signature(name) || "void " + meant == name;
}

std::string list_names(const std::set<std::string>& mangled) {
  constexpr size_t most_shown = 12;
  if (mangled.empty()) return "none";
  std::vector<std::string> shown(mangled.begin(), mangled.end());
  shown.resize(std::min(shown.size(), most_shown));
  const std::string text = joined(shown, ", ", demangle);
  return shown.size() == mangled.size() ? text
                                        : fmt::format("{} and {} more", text, mangled.size() - shown.size());
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

}  // namespace lockstep::replay
