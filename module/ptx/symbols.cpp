#include "module/ptx/symbols.h"

#include <algorithm>
#include <map>
#include <set>

#include "module/ptx/outline.h"

namespace lockstep::module::ptx {
namespace {

using Names = std::set<std::string, std::less<>>;
using TextByName = std::map<std::string, std::string, std::less<>>;

std::vector<Declaration> declarations_of(const std::string& text) {
  std::vector<Declaration> all;
  size_t at = 0;
  for (std::string_view token; !(token = take_token(text, at)).empty();) {
    if (!opens_declaration(token)) continue;
    std::optional<Declaration> found = take_declaration(text, at -= token.size());
    if (!found) break;
    all.push_back(std::move(*found));
  }
  return all;
}

bool is_weak(const Declaration& declaration) {
  return declaration.text.starts_with(".weak") || declaration.text.starts_with(".common");
}

bool is_private(const Declaration& declaration) {
  return !is_weak(declaration) && !declaration.text.starts_with(".visible") &&
         !declaration.text.starts_with(".extern");
}

bool is_definition(const Declaration& declaration) {
  return declaration.is_function ? declaration.text.ends_with('}') : !declaration.text.starts_with(".extern");
}

/// Whether a modifier follows the word that ends at `at`, which is then an opcode. `.x` is a vector's lane.
bool has_modifier(std::string_view text, size_t at) {
  return at + 2 < text.size() && text[at] == '.' && is_in_word(text[at + 1]) && is_in_word(text[at + 2]);
}

std::string renamed(const std::string& text, const TextByName& names) {
  std::string result;
  size_t from = 0;
  size_t at = 0;
  for (std::string_view token; !(token = take_token(text, at)).empty();) {
    const auto found = names.find(token);
    if (found == names.end() || has_modifier(text, at)) continue;
    result.append(text, from, at - token.size() - from).append(found->second);
    from = at;
  }
  return result.append(text, from);
}

/// The first text keeps a private name unless one has it in public, since the host may ask for it.
void separate_private_names(std::vector<std::string>& texts) {
  std::vector<Names> own(texts.size());
  Names taken;
  Names all;
  for (size_t i = 0; i < texts.size(); ++i) {
    Names shown;
    for (const Declaration& declaration : declarations_of(texts[i])) {
      if (declaration.is_numbered) continue;
      for (const std::string_view name : declaration.names) {
        (is_private(declaration) ? own[i] : shown).emplace(name);
        all.emplace(name);
      }
    }
    for (const std::string& name : shown) own[i].erase(name);
    taken.merge(shown);
  }
  for (size_t i = 0; i < texts.size(); ++i) {
    TextByName names;
    for (const std::string& name : own[i]) {
      if (taken.insert(name).second) continue;
      std::string& fresh = names[name] = name + "$file" + std::to_string(i + 1);
      while (!all.insert(fresh).second) fresh += '$';
    }
    if (!names.empty()) texts[i] = renamed(texts[i], names);
  }
}

void drop_spare_definitions(std::vector<std::string>& texts) {
  Names defined;
  // Those of a `.common` variable may differ in size. They all stay then, and fail to load.
  TextByName common_texts;
  for (const std::string& text : texts) {
    for (const Declaration& declaration : declarations_of(text)) {
      if (!is_definition(declaration) || is_weak(declaration) || declaration.is_numbered) continue;
      for (const std::string_view name : declaration.names) defined.emplace(name);
    }
  }
  for (std::string& text : texts) {
    std::string result;
    size_t from = 0;
    for (const Declaration& declaration : declarations_of(text)) {
      if (!is_weak(declaration) || !is_definition(declaration) || declaration.name().empty()) continue;
      const bool differs =
          declaration.text.starts_with(".common") &&
          common_texts.emplace(declaration.name(), declaration.text).first->second != declaration.text;
      if (defined.emplace(declaration.name()).second || differs) continue;
      const size_t start = declaration.text.data() - text.data();
      size_t linkage = 0;
      take_token(declaration.head, linkage);
      result.append(text, from, start - from).append(".extern").append(declaration.head.substr(linkage)) +=
          ';';
      from = start + declaration.text.size();
    }
    text = result.append(text, from);
  }
}

}  // namespace

void resolve_symbols(std::vector<std::string>& texts) {
  separate_private_names(texts);
  drop_spare_definitions(texts);
}

}  // namespace lockstep::module::ptx
