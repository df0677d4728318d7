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
    if (quoted.size() >= 2) files_[number] = quoted.substr(1, quoted.size() - 2);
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
