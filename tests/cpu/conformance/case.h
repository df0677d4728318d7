#pragma once

// Small kernels over edge-case and random inputs, which any engine can run. What NVIDIA hardware
// gave for each is in hardware.txt.

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "engine/engine.h"

namespace lockstep::test {

/// The memory behind a case's texture or, without a sampler, its surface.
struct Image {
  trace::ArrayShape shape;
  Bytes texels;
  std::optional<trace::Sampler> sampler;
  bool linear = false;  ///< In a buffer, whose pitch is the width of a row.
};

struct Case {
  static constexpr uint32_t block_size = 128;

  std::string name;
  /// PTX statements. %in and %out point at the thread's own records, and %object is the image's handle.
  std::string body;
  uint32_t threads = 0;  ///< A multiple of block_size.
  Bytes input;
  uint32_t output_per_thread = 0;
  std::optional<Image> image;

  /// A module whose kernel `run` takes the input, the output and the handle.
  std::string ptx() const;
};

/// The same numbers with every standard library, which the distributions of <random> are not.
class Random {
 public:
  uint64_t bits() { return engine_(); }
  uint64_t below(uint64_t limit) { return bits() % limit; }
  float between(double low, double high) {
    return static_cast<float>(low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53);
  }
  /// The bits of a float of either sign, with a biased exponent in [lowest, highest].
  uint64_t floating(int exponent_bits, int fraction_bits, uint64_t lowest, uint64_t highest);
  /// The same with any exponent, leaning towards ties, subnormals and the ends of narrower types.
  uint64_t awkward_floating(int exponent_bits, int fraction_bits);

 private:
  std::mt19937_64 engine_;
};

constexpr size_t edge_count = 24;

/// Zeros, infinities, NaNs and the ends of each range; `index` is below edge_count.
uint64_t floating_edge(int exponent_bits, int fraction_bits, size_t index);

template <class T>
void append(Bytes& bytes, T value) {
  bytes.resize(bytes.size() + sizeof value);
  store(bytes.data() + bytes.size() - sizeof value, value);
}

std::vector<Case> arithmetic_cases();
std::vector<Case> matrix_cases();
std::vector<Case> image_cases();
std::vector<Case> all_cases();

/// The kernel's output, followed by the texels of a surface.
Bytes run(engine::Engine& engine, const Case& test);

}  // namespace lockstep::test
