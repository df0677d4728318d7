#include "engine/hip/backing.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "image/texel.h"

namespace lockstep::engine::hip {
namespace {

using enum image::ChannelKind;

constexpr image::TexelFormat packed{unorm, 10, 4};
constexpr image::TexelFormat four_floats{floating, 32, 4};
constexpr int64_t slack_in_ulps = 2;

uint32_t nearest_code(float value, uint32_t bits) {
  if (!(value > 0)) return 0;
  return static_cast<uint32_t>(std::lround(std::min(value, 1.0F) * static_cast<float>((1U << bits) - 1)));
}

bool stands_for(uint32_t word, uint32_t code, uint32_t bits) {
  if (code == 0) return std::bit_cast<float>(word) == 0;
  return std::abs(int64_t{word} - image::decode_channel(unorm, bits, code)) <= slack_in_ulps;
}

}  // namespace

image::TexelFormat backing_of(const image::TexelFormat& format) {
  if (is_widened(format)) return four_floats;
  if (format.kind == unorm) return {unsigned_integer, format.bits, format.channels};
  if (format.kind == snorm) return {signed_integer, format.bits, format.channels};
  return format;
}

Bytes widen(ByteView texels) {
  const size_t count = texels.size() / packed.bytes();
  Bytes floats(count * four_floats.bytes());
  for (size_t texel = 0; texel < count; ++texel) {
    image::Channels channels = image::unpack_texel(packed, &texels[texel * packed.bytes()]);
    for (uint32_t i = 0; i < channels.size(); ++i)
      channels[i] = image::decode_channel(unorm, packed.channel_bits(i), channels[i]);
    store(&floats[texel * four_floats.bytes()], channels);
  }
  return floats;
}

Strays narrow(ByteView floats, MutableByteView texels) {
  Strays strays;
  for (size_t texel = 0; texel < texels.size() / packed.bytes(); ++texel) {
    const auto words = load<image::Channels>(&floats[texel * four_floats.bytes()]);
    image::Channels codes{};
    bool is_stray = false;
    for (uint32_t i = 0; i < codes.size(); ++i) {
      const auto value = std::bit_cast<float>(words[i]);
      codes[i] = nearest_code(value, packed.channel_bits(i));
      if (is_stray || stands_for(words[i], codes[i], packed.channel_bits(i))) continue;
      is_stray = true;
      if (strays.texels++ == 0) strays = {1, texel, i};
    }
    image::pack_texel(packed, codes, &texels[texel * packed.bytes()]);
  }
  return strays;
}

}  // namespace lockstep::engine::hip
