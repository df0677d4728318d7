#include <array>

#include "tests/cpu/conformance/case.h"

namespace lockstep::test {
namespace {

/// Biased exponents of the halves and of the f32 accumulators.
struct Values {
  const char* name;
  uint64_t lowest, highest, lowest_f32, highest_f32;
  uint64_t zeros_in_64 = 0;
  uint64_t edges_in_64 = 0;
};

constexpr std::array<Values, 7> kinds{{
    {"near one", 12, 16, 120, 130},
    {"wide", 0, 22, 90, 145},
    {"small", 0, 8, 70, 115},
    {"subnormal", 0, 1, 0, 100},
    {"sparse", 0, 18, 0, 130, 48},
    {"zeros", 0, 2, 0, 1, 60},
    {"edges", 10, 24, 100, 254, 8, 2},
}};

constexpr uint32_t threads = 1024;

/// For each thread: A in four words, B in two, C as halves in two, and C as floats in four.
Bytes fragments(const Values& values) {
  Random random;
  const auto value = [&](int exponent_bits, int fraction_bits, uint64_t lowest, uint64_t highest) {
    const uint64_t choice = random.below(64);
    if (choice < values.zeros_in_64) return floating_edge(exponent_bits, fraction_bits, random.below(2));
    if (choice < values.zeros_in_64 + values.edges_in_64) {
      return floating_edge(exponent_bits, fraction_bits, random.below(edge_count));
    }
    return random.floating(exponent_bits, fraction_bits, lowest, highest);
  };
  Bytes input;
  for (uint32_t thread = 0; thread < threads; ++thread) {
    for (int i = 0; i < 16; ++i) append<uint16_t>(input, value(5, 10, values.lowest, values.highest));
    for (int i = 0; i < 4; ++i) append<uint32_t>(input, value(8, 23, values.lowest_f32, values.highest_f32));
  }
  return input;
}

}  // namespace

std::vector<Case> matrix_cases() {
  std::vector<Case> cases;
  for (const Values& values : kinds) {
    for (const int k : {8, 16}) {
      for (const int bits : {16, 32}) {
        const std::string body = fmt::format(
            "ld.global.v4.b32 {{%x0, %x1, %x2, %x3}}, [%in];\n"
            "ld.global.v4.b32 {{%x4, %x5, %x6, %x7}}, [%in+16];\n"
            "ld.global.v4.b32 {{%f0, %f1, %f2, %f3}}, [%in+32];\n"
            "mma.sync.aligned.m16n8k{0}.row.col.f{1}.f16.f16.f{1} {2}, {3}, {2};\n"
            "st.global.v{4}.b32 [%out], {2};",
            k, bits, bits == 16 ? "{%x6, %x7}" : "{%f0, %f1, %f2, %f3}",
            k == 8 ? "{%x0, %x1}, {%x4}" : "{%x0, %x1, %x2, %x3}, {%x4, %x5}", bits / 8);
        cases.push_back(
            {fmt::format("mma k{} f{} {}", k, bits, values.name), body, threads, fragments(values), 16});
      }
    }
  }
  return cases;
}

}  // namespace lockstep::test
