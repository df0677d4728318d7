// Arithmetic on floats: the host's IEEE results, with NVIDIA's NaNs.

#include <cfenv>

#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/floats.h"

namespace lockstep::engine::cpu {
namespace {

using image::FloatFormat;
using image::Rounding;

/// On doubles a NaN operand is handed on, made quiet. The first of `operands` that is one wins.
template <class... Doubles>
double with_nan_of(double result, Doubles... operands) {
  if (result == result) return result;
  for (const double operand : {operands...}) {
    if (operand != operand) return from_word<double>(to_word(operand) | quiet_bit);
  }
  return from_word<double>(invalid_double);
}

// Each operation, once for all types. `on_doubles` says which operand's NaN is handed on.

struct Add {
  static auto of(auto a, auto b) { return a + b; }
  static double on_doubles(double a, double b) { return with_nan_of(of(a, b), b, a); }
};

struct Subtract {
  static auto of(auto a, auto b) { return a - b; }
  static double on_doubles(double a, double b) { return with_nan_of(of(a, b), b, a); }
};

struct Multiply {
  static auto of(auto a, auto b) { return a * b; }
  static double on_doubles(double a, double b) { return with_nan_of(of(a, b), b, a); }
};

struct Divide {
  static auto of(auto a, auto b) { return a / b; }
  static double on_doubles(double a, double b) { return with_nan_of(of(a, b), a, b); }
};

struct MultiplyAdd {
  static auto of(auto a, auto b, auto c) { return std::fma(a, b, c); }
  static double on_doubles(double a, double b, double c) { return with_nan_of(of(a, b, c), b, c, a); }
};

struct SquareRoot {
  static auto of(auto a) { return std::sqrt(a); }
  static double on_doubles(double a) { return with_nan_of(of(a), a); }
};

struct Reciprocal {
  static auto of(auto a) { return 1 / a; }
  static double on_doubles(double a) { return with_nan_of(of(a), a); }
};

template <class T, size_t>
using Repeat = T;

template <class Operation, size_t... Index>
Value apply_operation(Decoder& d, Type type, const std::array<Value, sizeof...(Index)>& sources,
                      std::index_sequence<Index...>) {
  if (type == types::f64) {
    return d.apply([](Repeat<double, Index>... x) { return Operation::on_doubles(x...); }, sources[Index]...);
  }
  if (type == types::f32) {
    return d.apply([](Repeat<float, Index>... x) { return canonical(Operation::of(x...)); },
                   sources[Index]...);
  }
  // A double holds enough of any such result that rounding it again gives the correctly rounded half.
  const auto on_pairs = [](Repeat<uint32_t, Index>... words) {
    return on_halves(
        [](auto... x) { return image::to_half(Operation::of(double{image::half_to_float(x)}...)); },
        words...);
  };
  return d.apply(on_pairs, sources[Index]...);
}

template <class Operation, size_t... Index>
Value flush_result(Decoder& d, Type type, Value result, Rounding rounding,
                   const std::array<Value, sizeof...(Index)>& sources, std::index_sequence<Index...>) {
  using image::f16;
  using image::f32;
  const auto on_floats = [](uint32_t bits, Rounding how, Repeat<float, Index>... x) -> uint32_t {
    const bool doubtful = f32.magnitude(bits) == f32.smallest_normal();
    return doubtful && underflows<f32>(Operation::of(double{x}...), how) ? bits & f32.sign()
                                                                         : f32.flush(bits);
  };
  const auto on_pairs = [](uint32_t pair, Rounding how, Repeat<uint32_t, Index>... words) {
    const auto on_half = [how](uint16_t bits, auto... x) {
      return underflows<f16>(Operation::of(double{image::half_to_float(x)}...), how) ? bits & f16.sign()
                                                                                     : bits;
    };
    return on_halves(on_half, pair, words...);
  };
  const Value how = d.constant(static_cast<uint32_t>(rounding));
  return type == types::f32 ? d.apply(on_floats, result, how, sources[Index]...)
                            : d.apply(on_pairs, result, how, sources[Index]...);
}

void set_host_rounding(Decoder& d, Rounding rounding) {
  constexpr std::array modes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  d.emit([](Warp&, const Op& op) { std::fesetround(static_cast<int>(op.mode)); }).mode =
      modes.at(static_cast<size_t>(rounding));
}

Value read_float(Decoder& d, size_t index, Type type, bool ftz) {
  const Value value = d.read(index, type);
  return ftz ? flush(d, value, type) : value;
}

template <class Operation, size_t Arity>
void arithmetic(Decoder& d) {
  const Type type = take_float_type(d);
  const std::optional<Rounding> given = d.take_rounding();
  if (!given && !d.is("add") && !d.is("sub") && !d.is("mul")) d.refuse("it needs a rounding mode");
  const Rounding rounding = given.value_or(Rounding::nearest_even);
  const bool directed = rounding != Rounding::nearest_even;
  if (directed && is_half(type)) d.refuse("halves are only rounded to nearest");
  const bool ftz = d.take("ftz");

  std::array<Value, Arity> sources;
  for (size_t i = 0; i < Arity; ++i) sources[i] = read_float(d, i + 1, type, ftz);
  if (directed) set_host_rounding(d, rounding);
  Value result = apply_operation<Operation>(d, type, sources, std::make_index_sequence<Arity>{});
  if (ftz)
    result = flush_result<Operation>(d, type, result, rounding, sources, std::make_index_sequence<Arity>{});
  if (directed) set_host_rounding(d, Rounding::nearest_even);
  if (d.take("sat")) result = saturate(d, result, type);
  if (d.take("relu")) result = rectify(d, result, type);
  d.write(result, type);
}

/// -0 is below +0, and a number wins over a NaN unless `nan_wins`.
template <const FloatFormat& format, class Bits>
Bits extreme(Bits a, Bits b, bool largest, bool nan_wins) {
  constexpr auto sign = static_cast<Bits>(format.sign());
  const auto is_nan = [](Bits x) {
    return static_cast<Bits>(x & ~sign) > static_cast<Bits>(format.infinity());
  };
  const auto rank = [](Bits x) { return static_cast<Bits>((x & sign) != 0 ? ~x : x | sign); };
  if (nan_wins ? is_nan(a) || is_nan(b) : is_nan(a) && is_nan(b)) {
    return static_cast<Bits>(is_wide<Bits> ? b | quiet_bit : format.canonical_nan());
  }
  return is_nan(b) || (!is_nan(a) && (rank(a) > rank(b)) == largest) ? a : b;
}

void min_or_max(Decoder& d) {
  const Type type = take_float_type(d);
  const bool ftz = d.take("ftz");
  const Value left = read_float(d, 1, type, ftz);
  const Value right = read_float(d, 2, type, ftz);
  const auto emit = [&](auto function) {
    d.write(d.apply(function, left, right, d.constant(d.is("max")), d.constant(d.take("NaN"))), type);
  };
  if (type == types::f64) {
    return emit([](uint64_t a, uint64_t b, bool largest, bool nan) {
      return extreme<image::f64>(a, b, largest, nan);
    });
  }
  if (type == types::f32) {
    return emit([](uint32_t a, uint32_t b, bool largest, bool nan) {
      return extreme<image::f32>(a, b, largest, nan);
    });
  }
  emit([](uint32_t a, uint32_t b, bool largest, bool nan) {
    return on_halves([&](uint16_t x, uint16_t y) { return extreme<image::f16>(x, y, largest, nan); }, a, b);
  });
}

/// These are arithmetic, not bit operations: they treat a NaN as an addition would.
void abs_or_negate(Decoder& d) {
  const Type type = take_float_type(d);
  const Value value = read_float(d, 1, type, d.take("ftz"));
  const auto emit = [&](auto function) { d.write(d.apply(function, value, d.constant(d.is("neg"))), type); };
  if (type == types::f64)
    return emit([](double a, bool negate) { return with_nan_of(negate ? -a : std::abs(a), a); });
  if (type == types::f32)
    return emit([](float a, bool negate) { return canonical(negate ? -a : std::abs(a)); });
  emit([](uint32_t pair, bool negate) {
    using image::f16;
    return on_halves(
        [&](uint16_t a) {
          return f16.is_nan(a) ? f16.canonical_nan() : negate ? a ^ f16.sign() : f16.magnitude(a);
        },
        pair);
  });
}

void copy_sign(Decoder& d) {
  const Type type = d.take_type({types::f32, types::f64});
  d.with_word(type, [&]<class T>() {
    d.compute(type, [](T sign, T value) {
      return static_cast<T>((sign & format_of<T>.sign()) | format_of<T>.magnitude(value));
    });
  });
}

constexpr NamedDefinition definitions[] = {
    {"add", arithmetic<Add, 2>},
    {"sub", arithmetic<Subtract, 2>},
    {"mul", arithmetic<Multiply, 2>},
    {"div", arithmetic<Divide, 2>},
    {"fma", arithmetic<MultiplyAdd, 3>},
    {"mad", arithmetic<MultiplyAdd, 3>},
    {"sqrt", arithmetic<SquareRoot, 1>},
    {"rcp", arithmetic<Reciprocal, 1>},
    {"min", min_or_max},
    {"max", min_or_max},
    {"abs", abs_or_negate},
    {"neg", abs_or_negate},
    {"copysign", copy_sign},
};

template <const FloatFormat& format, class Bits>
Bits saturated(Bits bits) {
  // As unsigned numbers, NaNs and all that has a sign lie above infinity.
  return bits > static_cast<Bits>(format.infinity()) ? 0 : std::min(bits, static_cast<Bits>(format.one()));
}

}  // namespace

Type take_float_type(Decoder& d) {
  return d.take_type({types::f16, types::f16x2, types::f32, types::f64});
}

Value flush(Decoder& d, Value value, Type type) {
  if (type == types::f32)
    return d.apply([](uint32_t a) { return static_cast<uint32_t>(image::f32.flush(a)); }, value);
  if (!is_half(type)) d.refuse(".ftz is not supported here");
  return d.apply(
      [](uint32_t pair) { return on_halves([](uint16_t a) { return image::f16.flush(a); }, pair); }, value);
}

Value saturate(Decoder& d, Value value, Type type) {
  if (type == types::f64) return d.apply([](uint64_t a) { return saturated<image::f64>(a); }, value);
  if (type == types::f32) return d.apply([](uint32_t a) { return saturated<image::f32>(a); }, value);
  return d.apply([](uint32_t pair) { return on_halves(saturated<image::f16, uint16_t>, pair); }, value);
}

Value rectify(Decoder& d, Value value, Type type) {
  if (!is_half(type)) d.refuse(".relu is not supported here");
  return d.apply(
      [](uint32_t pair) {
        return on_halves([](uint16_t a) { return image::f16.is_negative(a) ? 0 : a; }, pair);
      },
      value);
}

Definitions floating_instructions() {
  return definitions;
}

}  // namespace lockstep::engine::cpu
