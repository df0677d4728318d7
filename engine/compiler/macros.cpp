#include "engine/compiler/macros.h"

#include <algorithm>

namespace lockstep::engine::compiler {

Macros::Macros(const SourceFiles& files) {
  for (size_t nth = 0; nth < files.size(); ++nth) {
    for (const Directive& directive : files[nth].tokens.directives) {
      if (directive.name() != "define") continue;
      std::vector<std::string_view>& body = bodies_[directive[2].text];
      for (size_t i = 3; i < directive.tokens.size(); ++i) body.push_back(directive[i].text);
    }
  }
}

const std::set<std::string_view>& Macros::reach(std::string_view name) const {
  const auto [entry, is_new] = reaches_.try_emplace(bodies_.contains(name) ? name : "");
  for (std::vector<std::string_view> left{name}; is_new && !left.empty();) {
    const auto body = bodies_.find(left.back());
    left.pop_back();
    if (body == bodies_.end()) continue;
    for (const std::string_view token : body->second) {
      if (entry->second.insert(token).second) left.push_back(token);
    }
  }
  return entry->second;
}

bool Macros::mention(std::span<const Token> tokens, std::string_view words) const {
  const auto is_wanted = [words](std::string_view token) { return is_listed(token, words); };
  return std::ranges::any_of(tokens, [&](const Token& token) {
    return is_wanted(token.text) || (token.is_word() && std::ranges::any_of(reach(token.text), is_wanted));
  });
}

}  // namespace lockstep::engine::compiler
