#include <cmath>
#include <random>

#include "image/float_format.h"
#include "image/texel.h"
#include "tests/support/catch.h"

namespace lockstep::image {
namespace {

using enum ChannelKind;

Channels stored(const TexelFormat& format, const std::array<float, 4>& values) {
  Channels channels{};
  for (uint32_t i = 0; i < format.channels; ++i) {
    channels[i] = encode_channel(format.kind, format.channel_bits(i), std::bit_cast<uint32_t>(values[i]));
  }
  std::array<uint8_t, 16> texel{};
  pack_texel(format, channels, texel.data());
  return unpack_texel(format, texel.data());
}

float decoded(ChannelKind kind, uint32_t bits, int32_t channel) {
  return std::bit_cast<float>(decode_channel(kind, bits, channel));
}

}  // namespace

TEST_CASE("every half survives the way through a float") {
  int wrong = 0;
  for (uint32_t half = 0; half <= 0xffff; ++half) {
    wrong += to_half(half_to_float(half)) != (f16.is_nan(half) ? 0x7fff : half) ? 1 : 0;
  }
  CHECK(wrong == 0);
  CHECK(half_to_float(0x0001) == 0x1p-24F);
  CHECK(half_to_float(0xfbff) == -65504.0F);
}

TEST_CASE("rounding to nearest agrees with the host") {
  std::mt19937_64 random;
  int wrong = 0;
  for (int i = 0; i < 100000; ++i) {
    const auto significand = static_cast<double>(static_cast<int64_t>(random()) >> 37);
    const double value = std::ldexp(significand, static_cast<int>(random() % 300) - 190);
    const uint64_t rounded = f32.convert(f64, std::bit_cast<uint64_t>(value), Rounding::nearest_even);
    wrong += rounded != std::bit_cast<uint32_t>(static_cast<float>(value)) ? 1 : 0;
  }
  CHECK(wrong == 0);
}

TEST_CASE("each rounding mode goes its own way") {
  using enum Rounding;
  const auto all = [](double value) {
    return std::array{to_half(value, nearest_even), to_half(value, nearest_away), to_half(value, toward_zero),
                      to_half(value, down), to_half(value, up)};
  };
  using Halves = std::array<uint16_t, 5>;
  CHECK(all(1 + 0x1p-11) == Halves{0x3c00, 0x3c01, 0x3c00, 0x3c00, 0x3c01});
  CHECK(all(-1e-30) == Halves{0x8000, 0x8000, 0x8000, 0x8001, 0x8000});
  CHECK(all(65520) == Halves{0x7c00, 0x7c00, 0x7bff, 0x7bff, 0x7c00});
  CHECK(all(-1e9) == Halves{0xfc00, 0xfc00, 0xfbff, 0xfc00, 0xfbff});
}

TEST_CASE("stores round as they were measured to on an H100") {
  const auto negative = [](int32_t value) { return static_cast<uint32_t>(value); };
  CHECK(stored({unorm, 8, 4}, {0.25F, 0.5F, 0.75F, 1}) == Channels{0x40, 0x7f, 0xbf, 0xff});
  CHECK(stored({unorm, 8, 4}, {NAN, -1, 2, 0}) == Channels{0, 0, 255, 0});
  CHECK(stored({snorm, 8, 4}, {-1, -0.5F, 0.5F, 1}) == Channels{negative(-127), negative(-63), 63, 127});
  CHECK(stored({unorm, 10, 4}, {0.1234F, 0.501F, 0.8765F, 0.45F}) == Channels{126, 512, 897, 1});
  CHECK(stored({floating, 16, 2}, {1 + 0x1.cp-10F, 70000}) == Channels{0x3c01, 0x7bff, 0, 0});
  CHECK(encode_channel(unsigned_integer, 8, 300) == 255);
  CHECK(encode_channel(signed_integer, 8, negative(-300)) == negative(-128));
}

TEST_CASE("normalised channels span their range") {
  CHECK(decoded(unorm, 8, 255) == 1.0F);
  CHECK(decoded(unorm, 2, 1) == 1.0F / 3);
  CHECK(decoded(snorm, 8, -127) == -1.0F);
  CHECK(decoded(snorm, 8, -128) == -1.0F);
}

TEST_CASE("10:10:10:2 has red lowest") {
  std::array<uint8_t, 4> texel{};
  pack_texel({unorm, 10, 4}, {1, 2, 3, 2}, texel.data());
  CHECK(std::bit_cast<uint32_t>(texel) == (1U | 2U << 10 | 3U << 20 | 2U << 30));
}

}  // namespace lockstep::image
