#include "engine/compiler/diagnostics.h"

#include <charconv>

#include "base/parse.h"

namespace lockstep::engine::compiler {
namespace {

constexpr size_t none = std::string_view::npos;

/// The number that follows the character at `before`, or 0.
uint32_t number_after(std::string_view text, size_t before) {
  uint32_t number = 0;
  if (before < text.size()) std::from_chars(text.data() + before + 1, text.data() + text.size(), number);
  return number;
}

/// Reads `NAME:LINE:COLUMN`, `NAME(LINE)` or `at line LINE of NAME`. A name has no colon and no bracket.
void read_place(std::string_view text, Diagnostic& diagnostic) {
  const size_t name = text.find(source_prefix);
  if (diagnostic.file || name == none) return;
  diagnostic.file = number_after(text, name + source_prefix.size() - 1);
  const size_t end = text.find_first_of(":(", name);
  if (text.substr(0, name).ends_with(" of ")) {
    diagnostic.line = number_after(text, text.rfind(' ', name - std::string_view(" of ").size() - 1));
  } else if (end != none) {
    diagnostic.line = number_after(text, end);
    if (text[end] == ':') diagnostic.column = number_after(text, text.find(':', end + 1));
  }
}

}  // namespace

std::vector<std::string> Diagnostic::quoted() const {
  std::vector<std::string> names;
  for (size_t start = message.find_first_of("\"'"); start != none;) {
    const size_t end = message.find(message[start], start + 1);
    if (end == none) break;
    names.push_back(message.substr(start + 1, end - start - 1));
    start = message.find_first_of("\"'", end + 1);
  }
  return names;
}

std::vector<Diagnostic> errors_in(std::string_view log) {
  std::vector<Diagnostic> errors;
  bool is_in_error = false;
  for (const std::string& line : split(log, '\n')) {
    // Lines of the source, and NVRTC's explanations, are indented.
    const bool is_indented = line.starts_with(' ');
    const size_t word = std::min(line.find("error: "), line.find("error #"));
    const size_t colon = line.find(": ", word);
    if (!is_indented && colon != none && line.find("warning") > word) {
      errors.push_back({.message = line.substr(colon + 2)});
      read_place(std::string_view(line).substr(0, word), errors.back());
      is_in_error = true;
    } else if (!is_indented && line.find("warning") != none) {
      is_in_error = false;
    } else if (is_in_error && (line.find("note: ") != none || line.find("at line ") != none)) {
      read_place(line, errors.back());
    }
  }
  return errors;
}

}  // namespace lockstep::engine::compiler
