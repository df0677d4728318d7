#pragma once

#include <array>

#include "tools/explain/listing.h"

namespace lockstep::explainer {

/// An index into anything that exists once for the code under test and once for the reference.
enum Side : uint8_t { tested, reference };

/// Which statements of two listings stand for each other.
struct Alignment {
  static constexpr uint32_t none = UINT32_MAX;

  /// By side and statement. One that was added or removed has none.
  std::array<std::vector<uint32_t>, 2> partners;
  std::array<std::vector<bool>, 2> is_edited;  ///< It has no partner, or one with another text.
  /// Registers have the same names on both sides, as in a text that was edited. If not, the code was compiled
  /// again, and statements are paired by their looks.
  bool keeps_names = true;
  uint32_t hunks = 0;  ///< Runs of edited statements.
  uint32_t edits = 0;  ///< Statements that were changed, added or removed.
};

/// Nothing if they have too little in common.
std::optional<Alignment> align(const Listing& tested_code, const Listing& reference_code);

}  // namespace lockstep::explainer
