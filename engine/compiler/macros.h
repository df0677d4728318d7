#pragma once

#include <map>
#include <set>
#include <span>

#include "engine/compiler/includes.h"

namespace lockstep::engine::compiler {

/// What each macro of a source may expand to, under any of its definitions.
class Macros {
 public:
  explicit Macros(const SourceFiles& files);

  bool has(const Token& token) const { return bodies_.contains(token.text); }

  /// The tokens of its bodies, and of the macros in those. Empty for what is no macro.
  const std::set<std::string_view>& reach(std::string_view name) const;

  /// Whether a token is among `words`, as for is_listed(), or may expand to one that is.
  bool mention(std::span<const Token> tokens, std::string_view words) const;
  bool mention(const Token& token, std::string_view words) const { return mention({&token, 1}, words); }

 private:
  std::map<std::string_view, std::vector<std::string_view>> bodies_;
  mutable std::map<std::string_view, std::set<std::string_view>> reaches_;
};

}  // namespace lockstep::engine::compiler
