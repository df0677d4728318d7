#pragma once

// What a register may hold, as the analysis behind pointer_use.h sees it.
//
// Values are followed byte by byte, because compilers take pointers apart and put them together again:
// one in a packed struct arrives as eight loads of a byte each. Every byte of interest has a number, its
// source. The parameter block's bytes are numbered by offset, and other words get eight numbers in a row.

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace lockstep::module::flow {

using Source = int64_t;

/// Above every offset in a parameter block.
constexpr Source source_band = Source{1} << 32;
/// Any byte read from memory that the analysis does not model. It has no position of its own.
constexpr Source loaded = 2 * source_band;
/// A word that is certainly an address: a variable's, or the result of cvta.
constexpr Source anchor = 3 * source_band;

/// The parameter word at `offset`, after something was added to it.
constexpr Source moved(Source offset) {
  return source_band + offset * 4;
}

/// The word that one particular instruction loads.
constexpr Source load_site(uint64_t number) {
  return 4 * source_band + static_cast<Source>(number) * 16;
}

constexpr bool is_parameter(Source source) {
  return source < source_band / 2;
}

constexpr bool is_moved(Source source) {
  return source >= source_band && source < loaded;
}

/// The offset of the parameter word that a byte of a moved word came from.
constexpr Source unmoved(Source source) {
  return (source - source_band) / 16 * 4;
}

using ByteMask = uint8_t;
constexpr ByteMask whole = 0xff;

constexpr ByteMask low_bytes(uint64_t count) {
  return count >= 8 ? whole : static_cast<ByteMask>((1U << count) - 1);
}

struct Value {
  /// Byte i may be source `key + i`, for each bit i of the mask.
  std::map<Source, ByteMask> pieces;
  /// It may point into these local or parameter variables: at this offset, or at one that is not known.
  std::map<uint32_t, std::optional<int64_t>> places;

  /// Returns whether anything was new.
  bool join(const Value& other);

  /// Moves the bytes up, or down for a negative count.
  Value shifted(int bytes) const;
  Value masked(ByteMask keep) const;
  /// The value after adding `addend`, or an unknown number if there is none. Only whole words are kept.
  Value plus(std::optional<int64_t> addend) const;

  /// The sources of the words that it may hold entire.
  std::vector<Source> words() const;
  bool is_anchored() const;
  size_t weight() const { return 1 + pieces.size() + places.size(); }
};

Value operator|(Value first, const Value& second);

}  // namespace lockstep::module::flow
