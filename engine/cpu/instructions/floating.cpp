// Arithmetic on floats: the host's IEEE results, with NVIDIA's NaNs.

#include <algorithm>
#include <array>
#include <cfenv>
#include <functional>
#include <utility>

#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/floats.h"

namespace lockstep::engine::cpu {
namespace {

using image::FloatFormat;
using image::Rounding;

// Each operation, once for all types. `on_doubles` says which operand's NaN is handed on.

template <class Operator>
struct Elementary {
  static constexpr bool takes_halves = true;
  static auto of(auto a, auto b) { return Operator()(a, b); }
  static double on_doubles(double a, double b) { return with_nan_of(of(a, b), b, a); }
};
using Add = Elementary<std::plus<>>;
using Subtract = Elementary<std::minus<>>;
using Multiply = Elementary<std::multiplies<>>;

struct MultiplyAdd {
  static constexpr bool takes_halves = true;
  static auto of(auto a, auto b, auto c) { return std::fma(a, b, c); }
  static double on_doubles(double a, double b, double c) { return with_nan_of(of(a, b, c), b, c, a); }
};

/// The first operand's NaN wins.
template <auto function>
struct NotOnHalves {
  static constexpr bool takes_halves = false;
  static auto of(auto... x) { return function(x...); }
  static double on_doubles(auto... x) { return with_nan_of(of(x...), x...); }
};
using Divide = NotOnHalves<std::divides{}>;
using SquareRoot = NotOnHalves<[](auto a) { return std::sqrt(a); }>;
using Reciprocal = NotOnHalves<[](auto a) { return 1 / a; }>;

/// Enough of a result to round it to a half correctly.
template <class Operation, const FloatFormat& format>
auto before_rounding(Wider<format> a, Wider<format> b) {
  return Operation::of(a, b);
}

template <class Operation, const FloatFormat& format>
double before_rounding(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  if constexpr (&format == &bf16) {
    // The product may be a tie that only a lost addend breaks. A small step towards that does the same.
    if (sum == product && c != 0 && std::isfinite(sum)) return sum + std::copysign(sum * 0x1p-40, c);
  }
  return sum;
}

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
  if constexpr (Operation::takes_halves) {
    return with_half(type, [&]<const FloatFormat & format>() {
      const auto on_pairs = [](Repeat<uint32_t, Index>... words) {
        return on_halves(
            [](auto... x) {
              return nearest<format>(before_rounding<Operation, format>(widen<format>(x)...));
            },
            words...);
      };
      return d.apply(on_pairs, sources[Index]...);
    });
  }
  d.refuse("its type is not supported");
}

template <class Operation, size_t... Index>
Value flush_result(Decoder& d, Type type, Value result, Rounding rounding,
                   const std::array<Value, sizeof...(Index)>& sources, std::index_sequence<Index...>) {
  using image::f16;
  if (type == types::f32) {
    const auto on_floats = [](uint32_t bits, double threshold, Repeat<float, Index>... x) {
      return flushed_result(bits, Operation::of(double{x}...), threshold);
    };
    return d.apply(on_floats, result, underflow_threshold(d, image::f32, rounding), sources[Index]...);
  }
  if constexpr (Operation::takes_halves) {
    const auto on_pairs = [](uint32_t pair, double threshold, Repeat<uint32_t, Index>... words) {
      const auto on_half = [threshold](uint16_t bits, auto... x) {
        const bool lost = std::abs(before_rounding<Operation, f16>(widen<f16>(x)...)) < threshold;
        return pick<uint32_t>(lost, bits & f16.sign(), bits);
      };
      return on_halves(on_half, pair, words...);
    };
    return d.apply(on_pairs, result, underflow_threshold(d, f16, rounding), sources[Index]...);
  }
  d.refuse("its type is not supported");
}

void set_host_rounding(Decoder& d, Rounding rounding) {
  d.emit([](Warp&, const Op& op) { std::fesetround(static_cast<int>(op.mode)); }).mode =
      host_rounding(rounding);
}

Type take_float_type(Decoder& d) {
  return d.take_type({types::f16, types::f16x2, types::bf16, types::bf16x2, types::f32, types::f64});
}

Value read_float(Decoder& d, size_t index, Type type, bool ftz) {
  const Value value = d.read(index, type);
  return ftz ? flush(d, value, type) : value;
}

/// .oob: zero where a factor is the NaN with which a tensor copy fills what lies out of bounds.
Value zero_if_out_of_bounds(Decoder& d, Value result, Value left, Value right) {
  const auto on_pairs = [](uint32_t pair, uint32_t a, uint32_t b) {
    const auto is_filler = [](uint16_t x) { return (x & 0x7fff) == 0x7ff7; };
    return on_halves(
        [&](uint16_t sum, uint16_t x, uint16_t y) { return is_filler(x) || is_filler(y) ? 0 : sum; }, pair, a,
        b);
  };
  return d.apply(on_pairs, result, left, right);
}

template <class Operation, size_t Arity>
void write_result(Decoder& d, Type type, std::array<Value, Arity> sources, Rounding rounding, bool ftz) {
  const bool directed = rounding != Rounding::nearest_even;
  if (directed && is_half(type)) d.refuse("halves are only rounded to nearest");
  if (ftz) {
    for (Value& source : sources) source = flush(d, source, type);
  }
  if (directed) set_host_rounding(d, rounding);
  Value result = apply_operation<Operation>(d, type, sources, std::make_index_sequence<Arity>{});
  if (ftz)
    result = flush_result<Operation>(d, type, result, rounding, sources, std::make_index_sequence<Arity>{});
  if (directed) set_host_rounding(d, Rounding::nearest_even);
  if (!type.wide() && d.take("sat")) result = saturate(d, result, type);
  if (d.take("relu")) result = rectify(d, result, type);
  if constexpr (Arity == 3) {
    if (is_half(type) && d.take("oob")) result = zero_if_out_of_bounds(d, result, sources[0], sources[1]);
  }
  d.write(result, type);
}

template <class Operation, size_t Arity>
void arithmetic(Decoder& d) {
  const Type type = take_float_type(d);
  const std::optional<Rounding> given = d.take_rounding();
  if (!given && !d.is("add") && !d.is("sub") && !d.is("mul")) d.refuse("it needs a rounding mode");
  std::array<Value, Arity> sources;
  for (size_t i = 0; i < Arity; ++i) sources[i] = d.read(i + 1, type);
  write_result<Operation>(d, type, sources, given.value_or(Rounding::nearest_even), d.take("ftz"));
}

/// `abs` and `neg` are arithmetic, not bit operations: they treat a NaN as an addition would.
Value change_sign(Decoder& d, Value value, Type type, bool negative) {
  const auto emit = [&](auto function) { return d.apply(function, value, d.constant(negative)); };
  if (type == types::f64)
    return emit([](double a, bool negate) { return with_nan_of(negate ? -a : std::abs(a), a); });
  if (type == types::f32)
    return emit([](float a, bool negate) { return canonical(negate ? -a : std::abs(a)); });
  return with_half(type, [&]<const FloatFormat & format>() {
    return emit([](uint32_t pair, bool negate) {
      const auto on_half = [&](uint16_t a) {
        constexpr uint32_t sign = format.sign();
        const uint32_t magnitude = a & (sign - 1);
        return pick(magnitude > uint32_t{format.infinity()}, sign - 1,
                    magnitude | pick(negate, ~a & sign, 0U));
      };
      return on_halves(on_half, pair);
    });
  });
}

void abs_or_negate(Decoder& d) {
  const Type type = take_float_type(d);
  d.write(change_sign(d, read_float(d, 1, type, d.take("ftz")), type, d.is("neg")), type);
}

/// Whichever of a product and its sums is decoded first makes the slots.
const std::array<Value, 2>& kept_factors(Decoder& d, Product& product, Type type) {
  for (Value& factor : product.factors) {
    if (factor.slot == no_slot) factor = d.hidden_register(type.wide());
  }
  return product.factors;
}

void multiply(Decoder& d) {
  if (d.assembler().product_of(d.instruction()) == nullptr) return arithmetic<Multiply, 2>(d);
  const Type type = take_float_type(d);
  write_product(d, d.read(1, type), d.read(2, type), type, d.take("ftz"));
}

template <class Operation>
void add_or_subtract(Decoder& d) {
  const Fusion* fusion = d.assembler().fusion_of(d.instruction());
  if (fusion == nullptr) return arithmetic<Operation, 2>(d);
  const Type type = take_float_type(d);
  Product& product = *fusion->product;
  std::array<Value, 3> sources;
  for (size_t i = 0; i < 2; ++i) {
    sources[i] = product.operands_last ? d.read(product.instruction->operands[i + 1], type)
                                       : kept_factors(d, product, type)[i];
  }
  d.operand(fusion->operand);
  sources[2] = d.read(3 - fusion->operand, type);
  if (fusion->negated != (d.is("sub") && fusion->operand == 2))
    sources[0] = change_sign(d, sources[0], type, true);
  if (d.is("sub") && fusion->operand == 1) sources[2] = change_sign(d, sources[2], type, true);
  write_result<MultiplyAdd>(d, type, sources, Rounding::nearest_even, d.take("ftz"));
}

enum ExtremeForm : uint32_t { largest = 1, nan_wins = 2, of_magnitudes = 4 };

/// -0 is below +0, and a number wins over a NaN unless `nan_wins`. The extreme `of_magnitudes` gets the sign
/// that a product would.
template <const FloatFormat& format, class Bits>
Bits extreme(Bits a, Bits b, uint32_t form) {
  constexpr auto sign = static_cast<Bits>(format.sign());
  const auto all_if = [](bool condition) { return static_cast<Bits>(-static_cast<Word<Bits>>(condition)); };
  const auto nan = [&](Bits x) {
    return all_if(static_cast<Bits>(x & ~sign) > static_cast<Bits>(format.infinity()));
  };
  const Bits ignored = sign & all_if((form & of_magnitudes) != 0);
  const Bits reversed = all_if((form & largest) == 0);
  // The better number has the higher rank, and a NaN has 0.
  const auto rank = [&](Bits x) -> Bits {
    return ((x | sign) ^ all_if((x & sign & ~ignored) != 0) ^ reversed) & ~nan(x);
  };
  const Bits winner = pick(rank(a) > rank(b), a, b);
  const Bits lost = (nan(a) & nan(b)) | ((nan(a) | nan(b)) & all_if((form & nan_wins) != 0));
  return pick<Bits>(lost != 0, is_wide<Bits> ? b | quiet_bit : format.canonical_nan(),
                    (winner & ~ignored) | ((a ^ b) & ignored));
}

void min_or_max(Decoder& d) {
  const Type type = take_float_type(d);
  const bool ftz = d.take("ftz");
  const Value left = read_float(d, 1, type, ftz);
  const Value right = read_float(d, 2, type, ftz);
  uint32_t form = d.is("max") * largest | (!type.wide() && d.take("NaN")) * nan_wins;
  if (!type.wide() && d.take("xorsign")) {
    d.require_one_of({"abs"});
    form |= of_magnitudes;
  }
  const auto emit = [&](auto function) { d.write(d.apply(function, left, right, d.constant(form)), type); };
  if (!is_half(type)) {
    return d.with_word(type, [&]<class T>() {
      emit([](T a, T b, uint32_t how) { return extreme<format_of<T>>(a, b, how); });
    });
  }
  with_half(type, [&]<const FloatFormat & format>() {
    emit([](uint32_t a, uint32_t b, uint32_t how) {
      return on_halves([&](uint16_t x, uint16_t y) { return extreme<format>(x, y, how); }, a, b);
    });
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

template <const FloatFormat& format, class Bits>
Bits saturated(Bits bits) {
  // As unsigned numbers, NaNs and all that has a sign lie above infinity.
  return bits > static_cast<Bits>(format.infinity()) ? 0 : std::min(bits, static_cast<Bits>(format.one()));
}

}  // namespace

int host_rounding(Rounding rounding) {
  return std::array{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}.at(static_cast<size_t>(rounding));
}

Value underflow_threshold(Decoder& d, const FloatFormat& format, Rounding rounding) {
  const double normal = std::ldexp(1.0, 1 - format.bias());
  const double step = std::ldexp(normal, -format.fraction_bits - 1);
  const double threshold =
      rounding == Rounding::nearest_even ? normal - step / 2 : std::nextafter(normal - step, normal);
  return d.constant(to_word(threshold), true);
}

void write_product(Decoder& d, Value left, Value right, Type type, bool ftz) {
  Product* product = d.assembler().product_of(d.instruction());
  if (product != nullptr && !product->operands_last) {
    const std::array<Value, 2> kept = kept_factors(d, *product, type);
    d.keep(std::exchange(left, kept[0]), kept[0]);
    d.keep(std::exchange(right, kept[1]), kept[1]);
  }
  d.operand(0);
  if (product == nullptr || product->needed)
    write_result<Multiply>(d, type, std::array{left, right}, Rounding::nearest_even, ftz);
}

Value flush(Decoder& d, Value value, Type type) {
  if (type == types::f32)
    return d.apply([](uint32_t a) { return static_cast<uint32_t>(image::f32.flush(a)); }, value);
  if (!is_half(type) || is_bfloat(type)) d.refuse(".ftz is not supported here");
  return d.apply(
      [](uint32_t pair) { return on_halves([](uint16_t a) { return image::f16.flush(a); }, pair); }, value);
}

Value saturate(Decoder& d, Value value, Type type) {
  if (type == types::f64) return d.apply([](uint64_t a) { return saturated<image::f64>(a); }, value);
  if (type == types::f32) return d.apply([](uint32_t a) { return saturated<image::f32>(a); }, value);
  if (!is_half(type) || is_bfloat(type)) d.refuse(".sat is not supported here");
  return d.apply(
      [](uint32_t pair) { return on_halves([](uint16_t a) { return saturated<image::f16>(a); }, pair); },
      value);
}

Value rectify(Decoder& d, Value value, Type type) {
  if (!is_half(type)) d.refuse(".relu is not supported here");
  return d.apply(
      [](uint32_t pair) {
        return on_halves([](uint16_t a) { return image::f16.is_negative(a) ? 0 : a; }, pair);
      },
      value);
}

constinit const Definitions floating_instructions = {
    {{"add"}, add_or_subtract<Add>},
    {{"sub"}, add_or_subtract<Subtract>},
    {{"mul"}, multiply},
    {{"div"}, arithmetic<Divide, 2>},
    {{"fma", "mad"}, arithmetic<MultiplyAdd, 3>},
    {{"sqrt"}, arithmetic<SquareRoot, 1>},
    {{"rcp"}, arithmetic<Reciprocal, 1>},
    {{"min", "max"}, min_or_max},
    {{"abs", "neg"}, abs_or_negate},
    {{"copysign"}, copy_sign},
};

}  // namespace lockstep::engine::cpu
