#include "module/ptx/slices.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <map>
#include <string_view>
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

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$' ||
         letter == '%';
}

/// Takes a word with its leading dot if it has one, or else one character, from `at` on. Empty at the end.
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

/// Moves `at` past the brace that closes the one before it. False if there is none.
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

/// Of a function or a variable, outside all functions.
struct Declaration {
  std::string_view text;
  std::string_view name;  ///< Empty if it declares several.
  bool is_kernel = false;
};

/// Reads the one that starts at `at`. Nothing if it does not end.
std::optional<Declaration> take_declaration(const std::string& text, size_t& at) {
  const size_t start = at;
  Declaration found;
  bool is_function = false;
  bool is_list = false;
  int parentheses = 0;
  for (std::string_view token, last; !(token = take_token(text, at)).empty(); last = token) {
    found.is_kernel |= token == ".entry";
    is_function |= found.is_kernel || token == ".func";
    parentheses += token == "(" ? 1 : token == ")" ? -1 : 0;
    if (parentheses != 0) continue;
    is_list |= token == "," && !is_function;
    if (found.name.empty() && is_in_word(token[0]) && (token[0] < '0' || token[0] > '9')) found.name = token;
    if (token == "{" && !skip_braces(text, at)) break;
    // A pragma may stand between a kernel's parameters and its body.
    if (token == "{" ? is_function : token == ";" && last != ".pragma") {
      found.text = std::string_view(text).substr(start, at - start);
      if (is_list) found.name = {};
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string only_reachable(const std::string& text, const std::function<bool(std::string_view)>& is_wanted) {
  constexpr std::array<std::string_view, 9> openings{".visible", ".weak",   ".extern", ".common", ".entry",
                                                     ".func",    ".global", ".const",  ".shared"};
  std::vector<Declaration> declarations;
  std::multimap<std::string_view, std::string_view> texts;  // By name.
  std::vector<std::string_view> pending{""};
  bool has_other_kernel = false;
  size_t at = 0;
  for (std::string_view token; !(token = take_token(text, at)).empty();) {
    if (token == ".debug_info") return text;  // It names labels in every function.
    if (std::ranges::count(openings, token) == 0) {
      if (is_in_word(token[0])) pending.push_back(token);
      continue;
    }
    const std::optional<Declaration> found = take_declaration(text, at -= token.size());
    if (!found) return text;
    declarations.push_back(*found);
    texts.emplace(found->name, found->text);
    if (is_wanted(found->name)) {
      pending.push_back(found->name);
    } else {
      has_other_kernel |= found->is_kernel;
    }
  }
  if (!has_other_kernel) return text;

  // What is left of `texts` after this cannot be reached.
  while (!pending.empty()) {
    const auto [first, end] = texts.equal_range(pending.back());
    pending.pop_back();
    for (auto reached = first; reached != end; ++reached) {
      size_t within = 0;
      for (std::string_view token; !(token = take_token(reached->second, within)).empty();) {
        if (is_in_word(token[0])) pending.push_back(token);
      }
    }
    texts.erase(first, end);
  }
  std::string kept;
  size_t from = 0;
  for (const Declaration& declaration : declarations) {
    if (!texts.contains(declaration.name)) continue;
    const size_t start = declaration.text.data() - text.data();
    kept.append(text, from, start - from).append(std::ranges::count(declaration.text, '\n'), '\n');
    from = start + declaration.text.size();
  }
  return kept.append(text, from);
}

Slices::Slices(std::string text) : text_(std::move(text)) {
  std::string_view kernel;
  size_t at = 0;
  for (std::string_view token, last; !(token = take_token(text_, at)).empty() && token != "}"; last = token) {
    if (last == ".entry" && is_in_word(token[0])) kernel = token;
    if (token == ";") kernel = {};
    if (token != "{") continue;
    const size_t start = at;
    if (!skip_braces(text_, at)) return;
    if (!kernel.empty()) bodies_.push_back({std::string(std::exchange(kernel, {})), start, at - 1});
  }
}

std::set<std::string> Slices::kernels() const {
  std::set<std::string> names;
  for (const Body& body : bodies_) names.insert(body.kernel);
  return names;
}

std::optional<std::string> Slices::only(std::string_view kernel) const {
  if (std::ranges::find(bodies_, kernel, &Body::kernel) == bodies_.end()) return std::nullopt;
  std::string kept;
  size_t from = 0;
  for (const Body& body : bodies_) {
    if (body.kernel == kernel) continue;
    kept.append(text_, from, body.start - from);
    from = body.end;
  }
  return kept.append(text_, from);
}

}  // namespace lockstep::module::ptx
