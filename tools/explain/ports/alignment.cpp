#include "tools/explain/ports/alignment.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

namespace lockstep::explainer {
namespace {

using Keys = std::vector<uint32_t>;
using Matches = std::vector<std::pair<uint32_t, uint32_t>>;

constexpr int most_differences = 3000;

/// What is left of an operand without the names of registers, labels and variables.
std::string shape_of(const ptx::Operand& operand) {
  std::string shape = fmt::format(" {}{}{}{:x}", static_cast<int>(operand.kind), operand.negated ? "!" : ":",
                                  operand.name, operand.value);
  for (const ptx::Operand& element : operand.elements) shape += shape_of(element);
  return shape;
}

std::string shape_of(const ptx::Instruction& instruction) {
  std::string shape = (!instruction.guard           ? ""
                       : instruction.guard->negated ? "@!"
                                                    : "@") +
                      instruction.mnemonic();
  for (const ptx::Operand& operand : instruction.operands) shape += shape_of(operand);
  return shape;
}

/// Equal statements get equal numbers.
std::array<Keys, 2> keys_of(const std::array<const Listing*, 2>& listings, bool with_names) {
  std::unordered_map<std::string, uint32_t> numbers;
  std::array<Keys, 2> keys;
  for (const Side side : {tested, reference}) {
    const Listing& listing = *listings[side];
    for (const Statement& statement : listing.statements()) {
      std::string key = with_names ? listing.guard_of(statement) + listing.text_of(statement)
                                   : shape_of(*statement.instruction);
      // A kernel's parameters are named after it, and a port may have another name.
      const std::string& function = statement.function->name;
      if (const size_t at = key.find(function + "_param"); at != std::string::npos)
        key.erase(at, function.size());
      std::erase(key, ' ');
      keys[side].push_back(numbers.try_emplace(key, numbers.size()).first->second);
    }
  }
  return keys;
}

/// A longest common subsequence, by Myers's algorithm. Empty if they differ in too many places.
Matches common_part(const Keys& one, const Keys& other) {
  const int ones = static_cast<int>(one.size());
  const int others = static_cast<int>(other.size());
  // reach[d][(k + d) / 2]: how far into `one` a path with d differences gets on the diagonal k.
  std::vector<std::vector<int>> reach;
  const auto at = [&](int d, int k) { return reach[d][(k + d) / 2]; };
  const auto came_from = [&](int d, int k) {
    return k == -d || (k != d && at(d - 1, k - 1) < at(d - 1, k + 1)) ? k + 1 : k - 1;
  };
  const auto start_of = [&](int d, int k) {
    return d == 0 ? 0 : at(d - 1, came_from(d, k)) + (came_from(d, k) < k ? 1 : 0);
  };
  for (int d = 0; d <= most_differences; ++d) {
    reach.emplace_back();
    for (int k = -d; k <= d; k += 2) {
      int x = start_of(d, k);
      while (x < ones && x - k < others && one[x] == other[x - k]) ++x;
      reach[d].push_back(x);
      if (x != ones || x - k != others) continue;
      Matches matches;
      for (int back = d, diagonal = k; back >= 0;
           diagonal = back == 0 ? 0 : came_from(back, diagonal), --back) {
        for (int nth = at(back, diagonal); nth-- > start_of(back, diagonal);)
          matches.emplace_back(nth, nth - diagonal);
      }
      std::ranges::reverse(matches);
      return matches;
    }
  }
  return {};
}

}  // namespace

std::optional<Alignment> align(const Listing& tested_code, const Listing& reference_code) {
  const std::array listings{&tested_code, &reference_code};
  const auto matches_by = [&](bool with_names) {
    const std::array<Keys, 2> keys = keys_of(listings, with_names);
    return common_part(keys[tested], keys[reference]);
  };
  Matches matches = matches_by(true);
  Matches by_shape = matches_by(false);
  Alignment alignment{.keeps_names = (matches.size() + 2) * 10 >= by_shape.size() * 9};
  if (!alignment.keeps_names) matches = std::move(by_shape);
  const std::array sizes{tested_code.statements().size(), reference_code.statements().size()};
  if (matches.size() * 10 < (sizes[tested] + sizes[reference]) * 3) return std::nullopt;

  for (const Side side : {tested, reference}) {
    alignment.partners[side].assign(sizes[side], Alignment::none);
    alignment.is_edited[side].assign(sizes[side], true);
  }
  const auto pair = [&](uint32_t own, uint32_t other, bool is_edited) {
    alignment.partners[tested][own] = other;
    alignment.partners[reference][other] = own;
    alignment.is_edited[tested][own] = is_edited;
    alignment.is_edited[reference][other] = is_edited;
  };
  matches.emplace_back(sizes[tested], sizes[reference]);
  uint32_t own = 0;
  uint32_t other = 0;
  for (const auto& [next_own, next_other] : matches) {
    const uint32_t edits = std::max(next_own - own, next_other - other);
    alignment.edits += edits;
    alignment.hunks += edits != 0 ? 1 : 0;
    // As many statements as were there before are taken for changed ones.
    for (uint32_t nth = 0; next_own - own == next_other - other && nth < edits; ++nth)
      pair(own + nth, other + nth, true);
    if (next_own < sizes[tested]) pair(next_own, next_other, false);
    own = next_own + 1;
    other = next_other + 1;
  }
  return alignment;
}

}  // namespace lockstep::explainer
