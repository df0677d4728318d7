#pragma once

// Each element type as a class, so that a loop over one type has no branches and vectorises.
//
// A codec has: Word, the bits of one value; Real, a type that holds its number (for 64-bit integers, nearly);
// number(), which is to be divided by `unit`; and rank(), which orders the codes so that neighbours are 1
// apart.

#include <bit>
#include <limits>
#include <type_traits>

#include "base/bytes.h"
#include "image/layout.h"

namespace lockstep::image {

/// `condition ? yes : no` on bits, which a compiler cannot turn into a branch.
template <class Word>
constexpr Word choose(bool condition, Word yes, Word no) {
  const auto mask = static_cast<Word>(-static_cast<Word>(condition));
  return (yes & mask) | (no & ~mask);
}

template <class Integer, uint32_t Unit = 1>
struct IntegerCodec {
  using Word = std::make_unsigned_t<Integer>;
  using Real = std::conditional_t<sizeof(Word) <= 2, float, double>;
  static constexpr bool floating = false;
  static constexpr uint32_t unit = Unit;

  /// SNORM has two codes for -1.
  static constexpr Integer integer(Word word) {
    const auto value = static_cast<Integer>(word);
    return std::is_signed_v<Integer> && Unit != 1 && value == std::numeric_limits<Integer>::min()
               ? static_cast<Integer>(value + 1)
               : value;
  }
  static constexpr Real number(Word word) { return static_cast<Real>(integer(word)); }
  static constexpr Real finite_number(Word word) { return number(word); }
  static constexpr Word rank(Word word) {
    return word ^ static_cast<Word>(std::numeric_limits<Integer>::min());
  }
  static constexpr Word magnitude(Word word) {
    const Integer value = integer(word);
    return value > 0 || std::is_unsigned_v<Integer> ? static_cast<Word>(value)
                                                    : static_cast<Word>(Word{0} - static_cast<Word>(value));
  }
  static constexpr double from_magnitude(Word word) { return static_cast<double>(word); }
  static constexpr bool is_finite(Word) { return true; }
  static constexpr bool is_nan(Word) { return false; }
};

template <class Bits, int FractionBits, bool HasInfinity = true>
struct FloatCodec {
  using Word = Bits;
  static constexpr int exponent_bits = 8 * sizeof(Word) - 1 - FractionBits;
  using Real = std::conditional_t<(exponent_bits < 8), float, double>;
  static constexpr bool floating = true;
  static constexpr uint32_t unit = 1;
  static constexpr Word sign = Word{1} << (8 * sizeof(Word) - 1);
  static constexpr Word first_non_finite = sign - (HasInfinity ? Word{1} << FractionBits : 1);

  static constexpr Word magnitude(Word word) { return word & (sign - 1); }
  static constexpr double from_magnitude(Word word) { return number(word); }
  static constexpr bool is_finite(Word word) { return magnitude(word) < first_non_finite; }
  static constexpr bool is_nan(Word word) { return magnitude(word) >= first_non_finite + HasInfinity; }
  static constexpr Word rank(Word word) {
    return word >= sign ? static_cast<Word>(Word{0} - word) : word | sign;
  }

  /// For finite values only, which makes it quicker than number().
  static constexpr Real finite_number(Word word) {
    if constexpr (exponent_bits == 11) {
      return std::bit_cast<double>(word);
    } else if constexpr (exponent_bits == 8) {
      return std::bit_cast<float>(uint32_t{word} << (23 - FractionBits));
    } else {
      // A subnormal is made by subtraction, because arithmetic on float subnormals is slow.
      constexpr uint32_t smallest_normal = (127 + 2 - (1 << (exponent_bits - 1))) << 23;
      const uint32_t shifted = uint32_t{magnitude(word)} << (23 - FractionBits);
      const float small =
          std::bit_cast<float>(shifted + smallest_normal) - std::bit_cast<float>(smallest_normal);
      const uint32_t bits =
          shifted < 1U << 23 ? std::bit_cast<uint32_t>(small) : shifted + (smallest_normal - (1U << 23));
      return std::bit_cast<float>(bits | sign_of_float(word));
    }
  }

  static constexpr Real number(Word word) {
    if constexpr (exponent_bits >= 8) {
      return finite_number(word);
    } else {
      const uint32_t special = (is_nan(word) ? 0x7fc00000U : 0x7f800000U) | sign_of_float(word);
      return std::bit_cast<float>(
          choose(is_finite(word), std::bit_cast<uint32_t>(finite_number(word)), special));
    }
  }

 private:
  static constexpr uint32_t sign_of_float(Word word) {
    return uint32_t{word} << (32 - 8 * sizeof(Word)) & 0x80000000U;
  }
};

using HalfCodec = FloatCodec<uint16_t, 10>;

/// 10:10:10:2 once unpacked: see unpack_unorm10().
using Unorm10Codec = IntegerCodec<uint16_t, 1023>;
inline constexpr uint16_t unorm10_alpha_step = 1023 / 3;

/// One channel of a 10:10:10:2 word, in 1023ths.
constexpr uint16_t unpack_unorm10(uint32_t word, uint32_t channel) {
  return channel == 3 ? (word >> 30) * unorm10_alpha_step : word >> 10 * channel & 1023;
}

/// Calls `visitor` with the element's codec.
template <class Visitor>
decltype(auto) with_codec(Element element, Visitor&& visitor) {
  switch (element) {
    case Element::u8: return visitor(IntegerCodec<uint8_t>{});
    case Element::u16: return visitor(IntegerCodec<uint16_t>{});
    case Element::u32: return visitor(IntegerCodec<uint32_t>{});
    case Element::u64: return visitor(IntegerCodec<uint64_t>{});
    case Element::i8: return visitor(IntegerCodec<int8_t>{});
    case Element::i16: return visitor(IntegerCodec<int16_t>{});
    case Element::i32: return visitor(IntegerCodec<int32_t>{});
    case Element::i64: return visitor(IntegerCodec<int64_t>{});
    case Element::unorm8: return visitor(IntegerCodec<uint8_t, 255>{});
    case Element::unorm16: return visitor(IntegerCodec<uint16_t, 65535>{});
    case Element::unorm10: return visitor(Unorm10Codec{});
    case Element::snorm8: return visitor(IntegerCodec<int8_t, 127>{});
    case Element::snorm16: return visitor(IntegerCodec<int16_t, 32767>{});
    case Element::e4m3: return visitor(FloatCodec<uint8_t, 3, false>{});
    case Element::e5m2: return visitor(FloatCodec<uint8_t, 2>{});
    case Element::f16: return visitor(HalfCodec{});
    case Element::bf16: return visitor(FloatCodec<uint16_t, 7>{});
    case Element::f32: return visitor(FloatCodec<uint32_t, 23>{});
    case Element::f64: break;
  }
  return visitor(FloatCodec<uint64_t, 52>{});
}

}  // namespace lockstep::image
