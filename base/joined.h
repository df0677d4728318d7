#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lockstep {

/// Joins the items with `separator`. `spell` turns an item into text.
template <class Items = std::vector<std::string>, class Spell = std::identity>
std::string joined(const Items& items, std::string_view separator, Spell spell = {}) {
  std::string text;
  std::string_view before;
  for (const auto& item : items)
    text.append(std::exchange(before, separator)).append(std::invoke(spell, item));
  return text;
}

}  // namespace lockstep
