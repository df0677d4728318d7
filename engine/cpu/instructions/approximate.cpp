// The approximate instructions, each as the assembler builds it around the special function unit.

#include <cmath>
#include <limits>

#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/floats.h"
#include "engine/cpu/instructions/special_functions.h"

namespace lockstep::engine::cpu {
namespace {

using image::FloatFormat;
using image::Rounding;

/// What lifts a subnormal to where the unit can take it.
constexpr float lift = 0x1p24F;

bool is_tiny(float x) {
  return std::abs(x) < std::numeric_limits<float>::min();
}

/// Its reciprocal is subnormal.
bool is_huge(float x) {
  return std::abs(x) > 0x1p126F;
}

Value multiply(Decoder& d, Value value, Value scale) {
  return d.apply([](float a, float b) { return a * b; }, value, scale);
}

Value apply_reciprocal(Decoder& d, Value value) {
  return d.apply([](float a) { return special::reciprocal(a); }, value);
}

/// What brings a divisor into the unit's range, from below and from above.
Value divisor_scale(Decoder& d, Value divisor, bool from_below, bool from_above) {
  const auto scale = [](float a, bool tiny, bool huge) {
    return tiny && is_tiny(a) ? lift : huge && is_huge(a) ? 0.25F : 1.0F;
  };
  return d.apply(scale, divisor, d.constant(from_below), d.constant(from_above));
}

Value read_argument(Decoder& d, Type type) {
  d.require_one_of({"approx"});
  return d.read(1, type);
}

/// Without .ftz, `with_subnormals` is used instead of the unit.
template <float (*Unit)(float), class Function>
void write_function(Decoder& d, Function with_subnormals) {
  const Value x = read_argument(d, types::f32);
  d.write(d.take("ftz") ? d.apply([](float a) { return Unit(a); }, x) : d.apply(with_subnormals, x),
          types::f32);
}

/// The result for an f32, cut towards zero.
template <float (*Unit)(float)>
void write_on_halves(Decoder& d, Type type) {
  with_half(type, [&]<const FloatFormat & format>() {
    const auto on_pair = [](uint32_t pair) {
      const auto on_half = [](uint16_t a) {
        const float result = Unit(widen<format>(a));
        const bool overflows = image::f32.exponent(to_word(result)) > format.bias();
        return format.convert(image::f32, to_word(result),
                              overflows ? Rounding::nearest_even : Rounding::toward_zero);
      };
      return on_halves(on_half, pair);
    };
    d.write(d.apply(on_pair, read_argument(d, type)), type);
  });
}

void divide(Decoder& d) {
  const bool full = d.require_one_of({"approx", "full"}) == 1;
  const Type type = d.take_type({types::f32});
  const bool ftz = d.take("ftz");
  Value dividend = d.read(1, type);
  Value divisor = d.read(2, type);
  if (full || !ftz) {
    const Value scale = divisor_scale(d, divisor, !ftz, full);
    dividend = multiply(d, dividend, scale);
    divisor = multiply(d, divisor, scale);
  }
  // The assembler rounds a constant's reciprocal correctly.
  const Value inverse = d.assembler().is_constant(d.operand(2))
                            ? flush(d, d.apply([](float a) { return 1 / a; }, flush(d, divisor, type)), type)
                            : apply_reciprocal(d, divisor);
  write_product(d, dividend, inverse, type, ftz);
}

void reciprocal(Decoder& d) {
  const Type type = d.take_type({types::f32, types::f64});
  const Value x = read_argument(d, type);
  if (type == types::f64) {
    d.require_one_of({"ftz"});
    return d.write(d.apply([](double a) { return special::reciprocal(a); }, x), type);
  }
  if (d.take("ftz")) return d.write(apply_reciprocal(d, x), type);
  const Value scale = divisor_scale(d, x, true, true);
  write_product(d, scale, apply_reciprocal(d, multiply(d, x, scale)), type, false);
}

/// The unit's estimate, after one step of third order.
double refined_reciprocal_root(double x) {
  if (!(x > 0) || std::isinf(x)) return with_nan_of(1 / std::sqrt(x), x);
  const bool tiny = x < std::numeric_limits<double>::min();
  if (tiny) x *= 0x1p54;
  const double estimate = special::reciprocal_root(x);
  const double error = std::fma(x, -(estimate * estimate), 1);
  return std::fma(std::fma(error, 0.375, 0.5), estimate * error, estimate) * (tiny ? 0x1p27 : 1);
}

void reciprocal_root(Decoder& d) {
  if (d.take_type({types::f32, types::f64}) == types::f32) {
    return write_function<special::reciprocal_root>(d, [](float a) {
      return is_tiny(a) ? canonical(special::reciprocal_root(a * lift) * 0x1p12F)
                        : special::reciprocal_root(a);
    });
  }
  const Value x = read_argument(d, types::f64);
  d.write(d.take("ftz") ? d.apply([](double a) { return special::reciprocal_root(a); }, x)
                        : d.apply([](double a) { return refined_reciprocal_root(a); }, x),
          types::f64);
}

void root(Decoder& d) {
  d.take_type({types::f32});
  write_function<special::root>(d, [](float a) {
    return is_tiny(a) ? canonical(special::root(a * lift) * 0x1p-12F) : special::root(a);
  });
}

void logarithm(Decoder& d) {
  d.take_type({types::f32});
  write_function<special::logarithm>(d, [](float a) {
    return is_tiny(a) ? canonical(special::logarithm(a * lift) - 24) : special::logarithm(a);
  });
}

void exponential(Decoder& d) {
  const Type type = d.take_type({types::f16, types::f16x2, types::bf16, types::bf16x2, types::f32});
  if (is_bfloat(type)) d.require_one_of({"ftz"});
  if (is_half(type)) return write_on_halves<special::exponential>(d, type);
  write_function<special::exponential>(d, [](float a) {
    if (!(a < -126)) return special::exponential(a);
    const float half = special::exponential(a / 2);
    return half * half;
  });
}

void hyperbolic_tangent(Decoder& d) {
  const Type type = d.take_type({types::f16, types::f16x2, types::bf16, types::bf16x2, types::f32});
  if (is_half(type)) return write_on_halves<special::hyperbolic_tangent>(d, type);
  d.write(d.apply([](float a) { return special::hyperbolic_tangent(a); }, read_argument(d, type)), type);
}

void sine_or_cosine(Decoder& d) {
  const Type type = d.take_type({types::f32});
  d.take("ftz");  // A subnormal angle is below the unit's resolution anyway.
  const auto function = [](float radians, bool cosine) {
    constexpr double turns_in_radian = 0x1.45f306p-3;
    const auto turns = from_word<float>(
        image::f32.convert(image::f64, to_word(radians * turns_in_radian), Rounding::toward_zero));
    return cosine ? special::cosine(turns) : special::sine(turns);
  };
  d.write(d.apply(function, read_argument(d, type), d.constant(d.is("cos"))), type);
}

Value apply_precisely(Decoder& d, Value x) {
  const auto emit = [&]<class Function>(Function) {
    return d.apply([](float a) { return canonical(static_cast<float>(Function{}(a))); }, x);
  };
  if (d.is("rcp")) return emit([](double a) { return 1 / a; });
  if (d.is("rsqrt")) return emit([](double a) { return 1 / std::sqrt(a); });
  if (d.is("sqrt")) return emit([](double a) { return std::sqrt(a); });
  // The sum makes 0 of -0, whose logarithm Wine gets wrong.
  if (d.is("lg2")) return emit([](double a) { return std::log2(a + 0.0); });
  if (d.is("ex2")) return emit([](double a) { return std::exp2(a); });
  if (d.is("sin")) return emit([](double a) { return std::sin(a); });
  return emit([](double a) { return std::cos(a); });
}

/// The assembler works out a function of a constant f32 itself, more precisely than the unit.
template <Definition AtRunTime>
void unless_constant(Decoder& d) {
  if (!d.instruction().has("f32") || !d.assembler().is_constant(d.operand(1))) return AtRunTime(d);
  const Type type = d.take_type({types::f32});
  const bool ftz = d.take("ftz") || d.is("sin");
  const Value x = read_argument(d, type);
  const Value result = apply_precisely(d, ftz ? flush(d, x, type) : x);
  d.write(ftz ? flush(d, result, type) : result, type);
}

}  // namespace

constinit const Definitions approximate_instructions = {
    {{"div"}, divide},
    {{"tanh"}, hyperbolic_tangent},
    {{"rcp"}, unless_constant<reciprocal>},
    {{"rsqrt"}, unless_constant<reciprocal_root>},
    {{"sqrt"}, unless_constant<root>},
    {{"lg2"}, unless_constant<logarithm>},
    {{"ex2"}, unless_constant<exponential>},
    {{"sin", "cos"}, unless_constant<sine_or_cosine>},
};

}  // namespace lockstep::engine::cpu
