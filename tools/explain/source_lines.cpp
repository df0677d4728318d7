#include "tools/explain/source_lines.h"

#include <algorithm>

namespace lockstep::explainer {
namespace {

using module::ptx::Lexer;

constexpr size_t deepest_inlining = 32;

SourceLines::Position take_position(Lexer& lexer) {
  SourceLines::Position position{};
  for (uint64_t& number : position) number = lexer.take().value;
  return position;
}

/// Compilers double a backslash, and write each byte beyond ASCII as three octal digits after one.
std::string unescape(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view next = text[at] == '\\' ? text.substr(at + 1, 3) : std::string_view();
    if (next.size() == 3 && next.find_first_not_of("01234567") == std::string_view::npos) {
      plain += static_cast<char>((next[0] - '0') * 64 + (next[1] - '0') * 8 + (next[2] - '0'));
      at += 3;
    } else {
      plain += text[next.starts_with('\\') || next.starts_with('"') ? ++at : at];
    }
  }
  return plain;
}

bool is_toolkits_header(std::string_view path) {
  const auto holds = [&](std::string_view part) { return path.find(part) != std::string_view::npos; };
  return holds("__nv") ||
         (holds("include") && std::ranges::any_of(std::array{"cuda", "CUDA", "nvidia", "/hip/"}, holds));
}

}  // namespace

bool SourceLines::accept(Lexer& lexer) {
  if (lexer.accept(".file")) {
    const uint64_t number = lexer.take().value;
    const std::string_view quoted = lexer.take().text;
    if (quoted.size() >= 2) files_[number] = unescape(quoted.substr(1, quoted.size() - 2));
    return true;
  }
  if (!lexer.accept(".loc")) return false;
  current_ = {take_position(lexer)};
  if (lexer.accept(",")) {
    while (!lexer.at(module::ptx::TokenKind::end) && !lexer.accept("inlined_at")) lexer.take();
    const Position call = take_position(lexer);
    const Stack& outer = stacks_.try_emplace(call, Stack{call}).first->second;
    current_.insert(current_.end(), outer.size() < deepest_inlining ? outer.begin() : outer.begin() + 1,
                    outer.end());
  }
  stacks_[current_.front()] = current_;
  return true;
}

std::string SourceLines::describe(const Stack& stack) const {
  for (const Position& position : stack) {
    const auto file = files_.find(position[0]);
    if (position[1] == 0 || file == files_.end()) continue;
    if (&position == &stack.back() || !is_toolkits_header(file->second))
      return fmt::format("{}:{}", file->second, position[1]);
  }
  return "";
}

}  // namespace lockstep::explainer
