// Integer arithmetic. It is done on unsigned words wherever overflow is possible.

#include <functional>

#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/floats.h"

namespace lockstep::engine::cpu {
namespace {

template <class T>
using Doubled = std::conditional_t<std::is_signed_v<T>, std::conditional_t<is_wide<T>, __int128_t, int64_t>,
                                   std::conditional_t<is_wide<T>, __uint128_t, uint64_t>>;

int32_t saturate(int64_t value) {
  return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
}

/// Writes a + b or a - b, with the carry flag as `addc`, `subc`, `madc` and .cc want it. As in the hardware,
/// a subtraction adds the complement, so it leaves the flag set unless it borrows.
void write_with_carry(Decoder& d, Value a, Value b, Type type, bool subtract) {
  if (type.bytes < 4) d.refuse("its type is not supported");
  const Value carry = d.instruction().opcode.ends_with('c') ? d.carry() : d.constant(subtract);
  d.with_word(type, [&]<class T>() {
    if (subtract) b = d.apply([](T x) { return ~x; }, b);
    const Value sum = d.apply([](T x, T y, uint32_t flag) -> T { return x + y + (flag & 1); }, a, b, carry);
    if (d.take("cc")) {
      const auto carry_out = [](T x, T y, T total) {
        return static_cast<uint32_t>(((x & y) | ((x | y) & ~total)) >> (8 * sizeof(T) - 1));
      };
      d.keep(d.apply(carry_out, a, b, sum), d.carry());
    }
    d.write(sum, type);
  });
}

void write_sum(Decoder& d, Value left, Value right, Type type, bool subtract) {
  const auto emit = [&](auto function) { d.write(d.apply(function, left, right), type); };
  if (d.instruction().opcode.ends_with('c') || d.instruction().has("cc"))
    return write_with_carry(d, left, right, type, subtract);
  if (type == types::s32 && !d.instruction().has("lo") && d.take("sat")) {
    if (subtract) return emit([](int32_t a, int32_t b) { return saturate(int64_t{a} - b); });
    return emit([](int32_t a, int32_t b) { return saturate(int64_t{a} + b); });
  }
  d.with_word(type, [&]<class T>() {
    if (subtract) return emit([](T a, T b) { return a - b; });
    emit([](T a, T b) { return a + b; });
  });
}

void add_or_subtract(Decoder& d) {
  if (d.is("add") && d.take_one_of({"u16x2", "s16x2"})) {
    return d.compute(types::b32, [](uint32_t a, uint32_t b) { return on_halves(std::plus{}, a, b); });
  }
  const Type type = d.take_integer_type();
  const Value left = d.read(1, type);
  write_sum(d, left, d.read(2, type), type, d.instruction().opcode.starts_with("sub"));
}

/// Writes a product; for the `mad` forms, with operand 3 added.
void write_or_add(Decoder& d, Value product, Type type) {
  if (!d.instruction().opcode.starts_with("mad")) return d.write(product, type);
  write_sum(d, product, d.read(3, type), type, false);
}

void multiply(Decoder& d) {
  enum { low, high, wide };
  const uint32_t part = d.require_one_of({"lo", "hi", "wide"});
  Type type = d.take_integer_type();
  if (part == low) {
    const Value product = d.with_word(
        type, [&]<class T>() { return d.apply_to_operands(type, [](T a, T b) { return a * b; }); });
    return write_or_add(d, product, type);
  }
  const Value product = d.with_integer(type, [&]<class T>() -> Value {
    if (part == high) {
      return d.apply_to_operands(type,
                                 [](T a, T b) { return static_cast<T>(Doubled<T>{a} * b >> 8 * sizeof(T)); });
    }
    if constexpr (is_wide<T>) {
      d.refuse("its type is not supported");
    } else {
      using Result = std::conditional_t<sizeof(T) == 2, uint32_t, uint64_t>;
      return d.apply_to_operands(type, [](T a, T b) { return static_cast<Result>(Doubled<T>{a} * b); });
    }
  });
  if (part == wide) type.bytes *= 2;
  write_or_add(d, product, type);
}

void multiply24(Decoder& d) {
  const Value shift = d.constant(d.require_one_of({"lo", "hi"}) * 16);
  const Type type = d.take_type({types::u32, types::s32});
  const Value left = d.read(1, type);
  const Value right = d.read(2, type);
  const auto emit = [&]<class T>() {
    return d.apply(
        [](T a, T b, uint32_t by) {
          return static_cast<T>(Doubled<T>{a << 8 >> 8} * (b << 8 >> 8) >> (by & 16));
        },
        left, right, shift);
  };
  write_or_add(d, type.is_signed() ? emit.operator()<int32_t>() : emit.operator()<uint32_t>(), type);
}

/// Dividing by zero gives all ones, for the quotient and for the remainder.
void divide(Decoder& d) {
  const Type type = d.take_type();
  d.with_integer(type, [&]<class T>() {
    if (d.is("div")) {
      return d.compute(type, [](T a, T b) {
        if (b == 0) return static_cast<T>(-1);
        return static_cast<T>(std::is_signed_v<T> && b == static_cast<T>(-1) ? -to_word(a) : a / b);
      });
    }
    d.compute(type, [](T a, T b) {
      if (b == 0) return static_cast<T>(-1);
      return static_cast<T>(std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : a % b);
    });
  });
}

void min_or_max_of_pairs(Decoder& d, bool is_signed) {
  const auto extremes = [](uint32_t a, uint32_t b, uint32_t sign, bool largest) {
    return on_halves([&](uint16_t x, uint16_t y) { return ((x ^ sign) > (y ^ sign)) == largest ? x : y; }, a,
                     b);
  };
  const Value pair = d.apply(extremes, d.read(1, types::b32), d.read(2, types::b32),
                             d.constant(is_signed ? 0x8000 : 0), d.constant(d.is("max")));
  d.write(is_signed && d.take("relu") ? rectify(d, pair, types::f16x2) : pair, types::b32);
}

void min_or_max(Decoder& d) {
  if (const auto pairs = d.take_one_of({"u16x2", "s16x2"})) return min_or_max_of_pairs(d, *pairs == 1);
  const Type type = d.take_type();
  Value value = d.with_integer(type, [&]<class T>() {
    if (d.is("min")) return d.apply_to_operands(type, [](T a, T b) { return a < b ? a : b; });
    return d.apply_to_operands(type, [](T a, T b) { return a > b ? a : b; });
  });
  if (type == types::s32 && d.take("relu")) value = d.apply([](int32_t a) { return std::max(a, 0); }, value);
  d.write(value, type);
}

Type take_signed_type(Decoder& d) {
  const Type type = d.take_integer_type();
  if (!type.is_signed()) d.refuse("its type is not supported");
  return type;
}

void negate(Decoder& d) {
  const Type type = take_signed_type(d);
  d.with_word(type, [&]<class T>() { d.compute(type, [](T a) { return -a; }); });
}

void absolute(Decoder& d) {
  const Type type = take_signed_type(d);
  d.with_unsigned(type, [&]<class T>() {
    d.compute(type, [](std::make_signed_t<T> a) { return a < 0 ? -to_word(a) : to_word(a); });
  });
}

void sum_of_absolute_difference(Decoder& d) {
  const Type type = d.take_type();
  d.with_integer(type, [&]<class T>() {
    d.compute(type, [](T a, T b, Word<T> c) {
      return c + (a < b ? to_word(b) - to_word(a) : to_word(a) - to_word(b));
    });
  });
}

/// Element `index` of a word that is cut into fields of `bits`.
uint32_t field(uint32_t word, uint32_t index, uint32_t bits, bool is_signed) {
  const uint32_t top = word << (32 - bits * (index + 1));
  return is_signed ? static_cast<int32_t>(top) >> (32 - bits) : top >> (32 - bits);
}

void dot_product(Decoder& d) {
  enum Form : uint32_t { signed_a = 1, signed_b = 2, two = 4, high = 8 };
  uint32_t form = d.is("dp2a") ? two | d.require_one_of({"lo", "hi"}) * high : 0;
  for (const Form flag : {signed_a, signed_b}) {
    if (d.take_type({types::u32, types::s32}).is_signed()) form |= flag;
  }
  const auto dot = [](uint32_t a, uint32_t b, uint32_t sum, uint32_t how) {
    const uint32_t count = (how & two) != 0 ? 2 : 4;
    for (uint32_t i = 0; i < count; ++i) {
      sum += field(a, i, 32 / count, (how & signed_a) != 0) *
             field(b, (how & high) != 0 ? i + 2 : i, 8, (how & signed_b) != 0);
    }
    return sum;
  };
  d.write(d.apply(dot, d.read(1, types::b32), d.read(2, types::b32), d.read(3, types::b32), d.constant(form)),
          types::b32);
}

}  // namespace

constinit const Definitions integer_instructions = {
    {{"add", "sub", "addc", "subc"}, add_or_subtract},
    {{"madc", "mul", "mad"}, multiply},
    {{"mul24", "mad24"}, multiply24},
    {{"div", "rem"}, divide},
    {{"min", "max"}, min_or_max},
    {{"neg"}, negate},
    {{"abs"}, absolute},
    {{"sad"}, sum_of_absolute_difference},
    {{"dp4a", "dp2a"}, dot_product},
};

}  // namespace lockstep::engine::cpu
