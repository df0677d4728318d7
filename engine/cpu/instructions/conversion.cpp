// cvt.

#include <limits>

#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/floats.h"

namespace lockstep::engine::cpu {
namespace {

using image::FloatFormat;
using image::Rounding;

/// As Decoder::with_integer, with 8 bits too.
template <class Body>
Value with_any_integer(Decoder& d, Type type, Body body) {
  if (!type.is_integer() || type.bytes != 1) return d.with_integer(type, body);
  return type.is_signed() ? body.template operator()<int8_t>() : body.template operator()<uint8_t>();
}

/// Calls `body.operator()<format, Word>()`.
template <class Body>
Value with_format(Type type, Body body) {
  if (type == types::f64) return body.template operator()<image::f64, uint64_t>();
  if (type == types::f32) return body.template operator()<image::f32, uint32_t>();
  return body.template operator()<image::f16, uint32_t>();
}

/// Extends an integer of 8 or 16 bits to 32, by its sign.
Value extend(Decoder& d, Value value, Type type) {
  if (type.bytes >= 4) return value;
  const Value junk = d.constant(32 - 8 * type.bytes);
  if (type.is_signed())
    return d.apply([](int32_t a, uint32_t bits) { return a << bits >> bits; }, value, junk);
  return d.apply([](uint32_t a, uint32_t bits) { return a << bits >> bits; }, value, junk);
}

Value integer_to_integer(Decoder& d, Value value, Type to, Type from) {
  value = extend(d, value, from);
  if (d.take("sat")) {
    const uint64_t highest = UINT64_MAX >> (64 - 8 * to.bytes + (to.is_signed() ? 1 : 0));
    const auto clamp = [](uint64_t a, bool is_signed, int64_t low, uint64_t high) {
      const auto number = static_cast<int64_t>(a);
      return is_signed && number < 0 ? static_cast<uint64_t>(std::max(number, low)) : std::min(a, high);
    };
    value = d.apply(clamp, d.resize(value, true, from.is_signed()), d.constant(from.is_signed()),
                    d.constant(to.is_signed() ? ~highest : 0, true), d.constant(highest, true));
  }
  return extend(d, d.resize(value, to.wide(), from.is_signed()), to);
}

Rounding require_rounding(Decoder& d) {
  const std::optional<Rounding> rounding = d.take_rounding();
  if (!rounding) d.refuse("it needs a rounding mode");
  return *rounding;
}

Value integer_to_float(Decoder& d, Value value, Type to, Type from) {
  const Rounding rounding = require_rounding(d);
  value = extend(d, value, from);
  if (to == types::f32 && rounding == Rounding::nearest_even && !from.wide()) {
    if (from.is_signed()) return d.apply([](int32_t a) { return static_cast<float>(a); }, value);
    return d.apply([](uint32_t a) { return static_cast<float>(a); }, value);
  }
  return with_format(to, [&]<const FloatFormat & format, class Bits>() {
    const auto convert = [](uint64_t a, bool is_signed, Rounding how) {
      const bool negative = is_signed && static_cast<int64_t>(a) < 0;
      return static_cast<Bits>(format.round(negative, negative ? -a : a, 0, how));
    };
    return d.apply(convert, d.resize(value, true, from.is_signed()), d.constant(from.is_signed()),
                   d.constant(static_cast<uint32_t>(rounding)));
  });
}

/// A NaN keeps its payload only on its way to or from a double.
Value change_format(Decoder& d, Value value, Type to, Type from, Rounding rounding) {
  if (to == from) {
    if (to != types::f16) return value;
    return d.apply([](uint16_t a) { return image::to_half(image::half_to_float(a)); }, value);
  }
  if (to == types::f32 && from == types::f16) {
    return d.apply([](uint16_t a) { return canonical(image::half_to_float(a)); }, value);
  }
  return with_format(to, [&]<const FloatFormat & target, class To>() {
    return with_format(from, [&]<const FloatFormat & source, class From>() {
      const auto convert = [](From a, Rounding how) {
        if ((is_wide<To> || is_wide<From>)&&source.is_nan(a)) {
          return static_cast<To>(target.carry_nan(source, a) | target.smallest_normal() / 2);
        }
        return static_cast<To>(target.convert(source, a, how));
      };
      return d.apply(convert, value, d.constant(static_cast<uint32_t>(rounding)));
    });
  });
}

template <class T>
T quiet(T value) {
  if constexpr (is_wide<T>) {
    return value == value ? value : from_word<T>(to_word(value) | quiet_bit);
  } else {
    return canonical(value);
  }
}

template <class T>
Value round_to_whole(Decoder& d, Value value, Rounding rounding) {
  switch (rounding) {
    case Rounding::toward_zero: return d.apply([](T a) { return quiet(std::trunc(a)); }, value);
    case Rounding::down: return d.apply([](T a) { return quiet(std::floor(a)); }, value);
    case Rounding::up: return d.apply([](T a) { return quiet(std::ceil(a)); }, value);
    default: return d.apply([](T a) { return quiet(std::rint(a)); }, value);
  }
}

/// Truncates and saturates. A NaN gives the top bit alone if either side has 64 bits, and else 0.
template <class Float>
Value truncate_to_integer(Decoder& d, Value value, Type to) {
  return with_any_integer(d, to, [&]<class T>() {
    const auto convert = [](Float a) {
      using Limits = std::numeric_limits<T>;
      if (a != a)
        return static_cast<T>(is_wide<T> || is_wide<Float> ? uint64_t{1} << (8 * sizeof(T) - 1) : 0);
      if (a <= static_cast<Float>(Limits::min())) return Limits::min();
      return a >= static_cast<Float>(Limits::max()) ? Limits::max() : static_cast<T>(a);
    };
    return d.apply(convert, value);
  });
}

Value flush_narrowed(Decoder& d, Value result, Value exact, Rounding rounding) {
  const auto flushed = [](uint32_t bits, double from, Rounding how) -> uint32_t {
    return underflows<image::f32>(from, how) ? bits & image::f32.sign() : bits;
  };
  return d.apply(flushed, result, exact, d.constant(static_cast<uint32_t>(rounding)));
}

Value from_float(Decoder& d, Value value, Type to, Type from, bool ftz) {
  // .ftz touches only what is an f32, and not even that on its way to a half.
  if (ftz && from == types::f32 && to != types::f16) {
    value = d.apply([](float a) { return canonical(a); }, flush(d, value, from));
  }
  const auto whole = d.take_one_of({"rni", "rzi", "rmi", "rpi"});
  if (!whole) {
    if (to.is_integer()) d.refuse("it needs a rounding mode");
    const Rounding rounding = to.bytes < from.bytes ? require_rounding(d) : Rounding::nearest_even;
    const Value result = change_format(d, value, to, from, rounding);
    return ftz && from == types::f64 ? flush_narrowed(d, result, value, rounding) : result;
  }
  if (!to.is_integer() && to != from) d.refuse("it cannot round to a whole number");
  const auto rounding = static_cast<Rounding>(*whole);
  const Type working = from.wide() ? types::f64 : types::f32;
  value = change_format(d, value, working, from, rounding);
  if (!to.is_integer() || rounding != Rounding::toward_zero) {
    value =
        from.wide() ? round_to_whole<double>(d, value, rounding) : round_to_whole<float>(d, value, rounding);
  }
  if (!to.is_integer()) return change_format(d, value, to, working, rounding);
  d.take("sat");  // It always saturates.
  return from.wide() ? truncate_to_integer<double>(d, value, to) : truncate_to_integer<float>(d, value, to);
}

Value to_half_pair(Decoder& d) {
  const auto convert = [](uint32_t high, uint32_t low, Rounding how) {
    return static_cast<uint32_t>(image::f16.convert(image::f32, high, how) << 16 |
                                 image::f16.convert(image::f32, low, how));
  };
  const Type from = d.take_type({types::f32});
  return d.apply(convert, d.read(1, from), d.read(2, from),
                 d.constant(static_cast<uint32_t>(require_rounding(d))));
}

Value convert_operand(Decoder& d, Type to) {
  const Type from = d.take_type();
  if (from.kind == Type::half_pair || from == types::pred || to == types::pred)
    d.refuse("its type is not supported");
  const Value value = d.read(1, from);
  if (from.is_integer() && to.is_integer()) return integer_to_integer(d, value, to, from);
  const bool ftz = (from == types::f32 || to == types::f32) && d.take("ftz");
  return from.is_integer() ? integer_to_float(d, value, to, from) : from_float(d, value, to, from, ftz);
}

void convert(Decoder& d) {
  const Type to = d.take_type();
  Value value = to == types::f16x2 ? to_half_pair(d) : convert_operand(d, to);
  if (!to.is_integer() && d.take("sat")) value = saturate(d, value, to);
  if (d.take("relu")) value = rectify(d, value, to);
  d.write(value, to);
}

constexpr NamedDefinition definitions[] = {{"cvt", convert}};

}  // namespace

Definitions conversion_instructions() {
  return definitions;
}

}  // namespace lockstep::engine::cpu
