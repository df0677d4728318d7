// mma, as the tensor cores of an H100 or H200 compute it.

#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/floats.h"

namespace lockstep::engine::cpu {
namespace {

using image::FloatFormat;

constexpr uint32_t rows = 16;
constexpr uint32_t columns = 8;
constexpr uint32_t depth = 16;

// Where the fragments lie among an operation's sources. Op::immediate is the slot of a full member mask.
constexpr size_t first_of_a = 0;
constexpr size_t first_of_b = 4;
constexpr size_t first_of_c = 6;

/// Bits kept below the largest exponent when terms are aligned.
constexpr int aligned_bits = 25;
/// The exponent of a zero, low enough that no product with it is ever the largest.
constexpr int16_t no_exponent = -1000;

/// A row of A or a column of B. For m16n8k8 its second half is zeros.
struct Line {
  std::array<float, depth> values{};
  std::array<int16_t, depth> exponents{};
  bool finite = true;

  Line() { exponents.fill(no_exponent); }

  void set_pair(uint32_t at, uint32_t pair) {
    for (const auto half : {static_cast<uint16_t>(pair), static_cast<uint16_t>(pair >> 16)}) {
      values[at] = image::half_to_float(half);
      if (image::f16.magnitude(half) != 0) exponents[at] = static_cast<int16_t>(image::f16.exponent(half));
      finite = finite && image::f16.is_finite(half);
      ++at;
    }
  }
};

double power_of_two(int exponent) {
  return from_word<double>((exponent + image::f64.bias()) * image::f64.smallest_normal());
}

/// The exact products and the accumulator are cut towards zero on one grid, set by the largest exponent
/// among them, and added exactly. A product's exponent is the sum of its factors', without normalising.
template <const FloatFormat& format>
uint32_t dot_product(const Line& a, const Line& b, uint32_t accumulator) {
  constexpr bool halves = format.fraction_bits == image::f16.fraction_bits;
  constexpr auto rounding = halves ? image::Rounding::nearest_even : image::Rounding::toward_zero;
  const float addend = halves ? image::half_to_float(accumulator) : from_word<float>(accumulator);
  if (!a.finite || !b.finite || !format.is_finite(accumulator)) {
    double sum = addend;
    for (uint32_t k = 0; k < depth; ++k) sum += a.values[k] * b.values[k];
    return format.convert(image::f64, to_word(sum), rounding);
  }

  int16_t top_product = no_exponent;
  for (uint32_t k = 0; k < depth; ++k)
    top_product = std::max(top_product, static_cast<int16_t>(a.exponents[k] + b.exponents[k]));
  if (top_product < no_exponent / 2) return addend == 0 ? 0 : accumulator;
  const int top = addend == 0 ? top_product : std::max<int>(top_product, format.exponent(accumulator));

  // Products of halves are exact as floats, and each scaled one is below 2^27.
  const double scale = power_of_two(aligned_bits - top);
  const auto float_scale = static_cast<float>(scale);
  int32_t products = 0;
  for (uint32_t k = 0; k < depth; ++k)
    products += static_cast<int32_t>(a.values[k] * b.values[k] * float_scale);
  const int64_t sum = products + static_cast<int64_t>(addend * scale);
  const uint64_t result = format.round(sum < 0, std::abs(sum), top - aligned_bits, rounding);
  return format.magnitude(result) == 0 ? 0 : result;
}

/// Op::count is K, and Op::mode the number of registers of C and of D.
void run_mma(Warp& warp, const Op& op) {
  if (!warp.converge(static_cast<Slot>(op.immediate))) return;
  if (warp.active() != all_lanes)
    warp.fault(std::countr_zero(warp.active()), "mma needs all 32 lanes of its warp");

  std::array<Line, rows> a;
  std::array<Line, columns> b;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    for (uint32_t part = 0; part < op.count / 8; ++part) {
      const uint32_t k = part * 8 + lane % 4 * 2;
      a[lane / 4].set_pair(k, warp.narrow(op.sources[first_of_a + 2 * part])[lane]);
      a[lane / 4 + 8].set_pair(k, warp.narrow(op.sources[first_of_a + 2 * part + 1])[lane]);
      b[lane / 4].set_pair(k, warp.narrow(op.sources[first_of_b + part])[lane]);
    }
  }
  std::array<Lanes<uint32_t>, 4> results{};
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    for (uint32_t i = 0; i < 4; ++i) {
      const Line& row = a[lane / 4 + i / 2 * 8];
      const Line& column = b[lane % 4 * 2 + i % 2];
      if (op.mode == 4) {
        results[i][lane] =
            dot_product<image::f32>(row, column, warp.narrow(op.sources[first_of_c + i])[lane]);
      } else {
        const uint32_t shift = i % 2 * 16;
        const uint32_t addend = warp.narrow(op.sources[first_of_c + i / 2])[lane] >> shift & 0xffff;
        results[i / 2][lane] |= dot_product<image::f16>(row, column, addend) << shift;
      }
    }
  }
  for (uint32_t i = 0; i < op.mode; ++i) warp.commit(op.results[i], results[i]);
}

void multiply_accumulate(Decoder& d) {
  for (const char* modifier : {"sync", "aligned", "row", "col"}) d.require_one_of({modifier});
  const uint32_t k = 8U << d.require_one_of({"m16n8k8", "m16n8k16"});
  const Type accumulator = d.take_type({types::f16, types::f32});
  d.take_type({types::f16});
  d.take_type({types::f16});
  d.take_type({accumulator});

  const uint32_t registers = accumulator == types::f32 ? 4 : 2;
  Op op{.run = run_mma, .immediate = d.constant(all_lanes).slot, .mode = registers, .count = k};
  const auto read_fragment = [&](size_t operand, size_t count, size_t first) {
    for (const ptx::Operand& element : d.elements(d.operand(operand), count))
      op.sources[first++] = d.read(element, types::b32).slot;
  };
  read_fragment(1, k / 4, first_of_a);
  read_fragment(2, k / 8, first_of_b);
  read_fragment(3, registers, first_of_c);
  const auto results = d.elements(d.operand(0), registers);
  for (uint32_t i = 0; i < registers; ++i) op.results[i] = d.result_slot(results[i], types::b32);
  d.emit(op);
}

constexpr NamedDefinition definitions[] = {{"mma", multiply_accumulate}};

}  // namespace

Definitions matrix_instructions() {
  return definitions;
}

}  // namespace lockstep::engine::cpu
