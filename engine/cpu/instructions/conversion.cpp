// cvt.

#include <cmath>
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
  if (type == types::bf16) return body.template operator()<bf16, uint32_t>();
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

/// From an f32 to a single half.
Value narrow(Decoder& d, Value value, Type to, Rounding rounding) {
  return with_half(to, [&]<const FloatFormat & format>() {
    if (rounding == Rounding::nearest_even)
      return d.apply([](float a) { return nearest<format>(Wider<format>{a}); }, value);
    return d.apply(
        [](uint32_t a, Rounding how) { return static_cast<uint32_t>(format.convert(image::f32, a, how)); },
        value, d.constant(static_cast<uint32_t>(rounding)));
  });
}

/// A NaN keeps its payload only on its way to or from a double.
Value change_format(Decoder& d, Value value, Type to, Type from, Rounding rounding) {
  if (to == from && !is_half(to)) return value;
  if (to == types::f64 && from == types::f32) {
    return d.apply(
        [](float a) {
          return std::isnan(a) ? from_word<double>(image::f64.carry_nan(image::f32, to_word(a)) | quiet_bit)
                               : double{a};
        },
        value);
  }
  if (to == types::f64) {
    return with_half(from, [&]<const FloatFormat & source>() {
      const auto convert = [](uint16_t a) {
        return source.is_nan(a) ? image::f64.carry_nan(source, a) | quiet_bit
                                : to_word(double{widen<source>(a)});
      };
      return d.apply(convert, value);
    });
  }
  if (from == types::f64) {
    return with_format(to, [&]<const FloatFormat & target, class>() {
      const auto convert = [](uint64_t a, Rounding how) -> uint32_t {
        return image::f64.is_nan(a) ? target.carry_nan(image::f64, a) | target.smallest_normal() / 2
                                    : target.convert(image::f64, a, how);
      };
      return d.apply(convert, value, d.constant(static_cast<uint32_t>(rounding)));
    });
  }
  if (from == types::bf16) value = d.apply([](uint32_t a) { return widen<bf16>(a); }, value);
  if (from == types::f16) value = d.apply([](uint32_t a) { return canonical(widen<image::f16>(a)); }, value);
  return to == types::f32 ? value : narrow(d, value, to, rounding);
}

template <class T>
T quiet(T value) {
  if constexpr (is_wide<T>) {
    return std::isnan(value) ? from_word<T>(to_word(value) | quiet_bit) : value;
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
      if (std::isnan(a))
        return static_cast<T>(is_wide<T> || is_wide<Float> ? uint64_t{1} << (8 * sizeof(T) - 1) : 0);
      if (a <= static_cast<Float>(Limits::min())) return Limits::min();
      return a >= static_cast<Float>(Limits::max()) ? Limits::max() : static_cast<T>(a);
    };
    return d.apply(convert, value);
  });
}

Value flush_narrowed(Decoder& d, Value result, Value exact, Rounding rounding) {
  const auto flushed = [](uint32_t bits, double from, double threshold) {
    return flushed_result(bits, from, threshold);
  };
  return d.apply(flushed, result, exact, underflow_threshold(d, image::f32, rounding));
}

Value flush_and_quiet(Decoder& d, Value value) {
  return d.apply([](float a) { return canonical(a); }, flush(d, value, types::f32));
}

Value from_float(Decoder& d, Value value, Type to, Type from, bool ftz) {
  // .ftz touches only what is an f32, and not even that on its way to an f16.
  if (ftz && from == types::f32 && to != types::f16) value = flush_and_quiet(d, value);
  const auto whole = d.take_one_of({"rni", "rzi", "rmi", "rpi"});
  if (!whole) {
    if (to.is_integer()) d.refuse("it needs a rounding mode");
    const Rounding rounding = to.bytes < from.bytes ? require_rounding(d)
                              : to.bytes == from.bytes && to != from
                                  ? d.take_rounding().value_or(Rounding::nearest_even)
                                  : Rounding::nearest_even;
    const Value result = change_format(d, value, to, from, rounding);
    if (ftz && from == types::bf16) return flush_and_quiet(d, result);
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

Value to_half_pair(Decoder& d, Type to, Type from) {
  if (from == types::f32) {
    const Rounding rounding = require_rounding(d);
    return d.apply([](uint32_t high, uint32_t low) { return high << 16 | low; },
                   narrow(d, d.read(1, from), to, rounding), narrow(d, d.read(2, from), to, rounding));
  }
  if (to != types::f16x2 || (from != types::e4m3x2 && from != types::e5m2x2))
    d.refuse("its type is not supported");
  d.require_one_of({"rn"});
  const auto emit = [&]<const FloatFormat & format>() {
    return d.apply(
        [](uint32_t a) {
          return nearest<image::f16>(widen<format>(a >> 8)) << 16 | nearest<image::f16>(widen<format>(a));
        },
        d.read(1, from));
  };
  return from == types::e4m3x2 ? emit.operator()<e4m3>() : emit.operator()<e5m2>();
}

Value to_byte_pair(Decoder& d, Type to, Type from) {
  d.require_one_of({"rn"});
  d.require_one_of({"satfinite"});
  if (from != types::f32 && from != types::f16x2) d.refuse("its type is not supported");
  Value upper = d.read(1, from);
  const Value lower =
      from == types::f32 ? d.read(2, from) : change_format(d, upper, types::f32, types::f16, {});
  if (from != types::f32) upper = d.apply([](uint32_t pair) { return widen<image::f16>(pair >> 16); }, upper);
  const auto emit = [&]<const FloatFormat & format>() {
    const auto convert = [](float high, float low, bool relu) {
      const auto byte = [relu](float a) {
        return nearest<format>(pick(relu, pick(a <= 0, 0.0F, a), a), &format == &e4m3 ? 448.0F : 57344.0F);
      };
      return byte(high) << 8 | byte(low);
    };
    return d.apply(convert, upper, lower, d.constant(d.take("relu")));
  };
  return to == types::e4m3x2 ? emit.operator()<e4m3>() : emit.operator()<e5m2>();
}

Value to_tensor_float(Decoder& d, Type from) {
  if (from != types::f32) d.refuse("its type is not supported");
  constexpr int unused = image::f32.fraction_bits - tf32.fraction_bits;
  if (d.take("rna")) {
    // The assembler does this with an integer addition.
    const auto away = [](uint32_t a, bool finite) {
      const uint32_t bits = (image::f32.is_finite(a) ? a + (1 << (unused - 1)) : a) >> unused;
      return (finite && !tf32.is_finite(bits) ? bits - 1 : bits) << unused;
    };
    return d.apply(away, d.read(1, from), d.constant(d.take("satfinite")));
  }
  const auto convert = [](uint32_t a, Rounding how, bool relu) {
    const auto bits = static_cast<uint32_t>(tf32.convert(image::f32, a, how));
    return relu && tf32.is_negative(bits) ? 0 : bits << unused;
  };
  return d.apply(convert, d.read(1, from), d.constant(d.require_one_of({"rn", "rz"})),
                 d.constant(d.take("relu")));
}

Value convert_scalar(Decoder& d, Type to, Type from) {
  for (const Type type : {to, from}) {
    if (!type.is_integer() && type.kind != Type::floating && type != types::bf16)
      d.refuse("its type is not supported");
  }
  const Value value = d.read(1, from);
  if (from.is_integer() && to.is_integer()) return integer_to_integer(d, value, to, from);
  const bool ftz = (from == types::f32 || to == types::f32) && d.take("ftz");
  return from.is_integer() ? integer_to_float(d, value, to, from) : from_float(d, value, to, from, ftz);
}

/// Saturates operands 1 and 2 to a narrow integer each, and shifts them into operand 3.
void pack(Decoder& d) {
  d.require_one_of({"sat"});
  const uint32_t choice = d.require_one_of({"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  const uint32_t width = 2U << choice / 2;
  const Type from = d.take_type({types::s32});
  Value word = width == 16 ? d.constant(0) : d.read(3, d.take_type({types::b32}));
  const auto shift_in = [](uint32_t rest, int32_t a, uint32_t bits, int32_t lowest) {
    const int32_t mask = (1 << bits) - 1;
    return rest << bits | (std::min(std::max(a, lowest), lowest + mask) & mask);
  };
  for (const size_t index : {1, 2})
    word = d.apply(shift_in, word, d.read(index, from), d.constant(width),
                   d.constant(choice % 2 == 0 ? 0 : UINT32_MAX << (width - 1)));
  d.write(word, types::b32);
}

/// .satfinite, on halves: an infinity becomes the largest number.
Value make_finite(Decoder& d, Value value, Type type) {
  return with_half(type, [&]<const FloatFormat & format>() {
    const auto on_pair = [](uint32_t pair) {
      return on_halves([](uint16_t a) { return format.magnitude(a) == format.infinity() ? a - 1 : a; }, pair);
    };
    return d.apply(on_pair, value);
  });
}

void convert(Decoder& d) {
  if (d.take("pack")) return pack(d);
  const Type to = d.take_type();
  const Type from = d.take_type();
  if (to == types::tf32) return d.write(to_tensor_float(d, from), to);
  if (to == types::e4m3x2 || to == types::e5m2x2) return d.write(to_byte_pair(d, to, from), to);
  Value value = is_half(to) && to.bytes == 4 ? to_half_pair(d, to, from) : convert_scalar(d, to, from);
  if (!to.is_integer() && d.take("sat")) value = saturate(d, value, to);
  if (is_half(to) && d.take("satfinite")) value = make_finite(d, value, to);
  if (d.take("relu")) value = rectify(d, value, to);
  d.write(value, to);
}

}  // namespace

constinit const Definitions conversion_instructions = {{{"cvt"}, convert}};

}  // namespace lockstep::engine::cpu
