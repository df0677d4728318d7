#include "module/ptx/slices.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "module/ptx/outline.h"

namespace lockstep::module::ptx {

std::string only_reachable(const std::string& text, const std::function<bool(std::string_view)>& is_wanted) {
  std::vector<Declaration> declarations;
  std::multimap<std::string_view, std::string_view> texts;  // By name.
  std::vector<std::string_view> pending{""};
  bool has_other_kernel = false;
  size_t at = 0;
  for (std::string_view token; !(token = take_token(text, at)).empty();) {
    if (token == ".debug_info") return text;  // It names labels in every function.
    if (!opens_declaration(token)) {
      if (is_in_word(token[0])) pending.push_back(token);
      continue;
    }
    const std::optional<Declaration> found = take_declaration(text, at -= token.size());
    if (!found) return text;
    declarations.push_back(*found);
    texts.emplace(found->name(), found->text);
    if (is_wanted(found->name())) {
      pending.push_back(found->name());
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
    if (!texts.contains(declaration.name())) continue;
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
