#include "image/texel.h"

#include <cmath>

#include "base/bytes.h"
#include "image/float_format.h"

namespace lockstep::image {
namespace {

using enum ChannelKind;

constexpr uint32_t largest(uint32_t bits) {
  return UINT32_MAX >> (32 - bits);
}

/// `magnitude` is cut to bits + 4 fraction bits, scaled, and rounded with ties down.
uint32_t encode_normalized(float magnitude, uint32_t bits) {
  if (!(magnitude > 0)) return 0;
  const uint32_t fraction_bits = bits + 4;
  const auto fixed =
      static_cast<uint64_t>(std::min(magnitude, 1.0F) * static_cast<float>(1U << fraction_bits));
  return static_cast<uint32_t>((fixed * largest(bits) + largest(fraction_bits - 1)) >> fraction_bits);
}

/// Two bits are made from the top four of ten.
uint32_t encode_unorm(float value, uint32_t bits) {
  return bits == 2 ? ((encode_normalized(value, 10) >> 6) + 2) / 5 : encode_normalized(value, bits);
}

uint32_t encode_half(uint32_t value) {
  if (!f32.is_nan(value)) return f16.convert(f32, value, Rounding::toward_zero);
  const uint64_t nan = f16.carry_nan(f32, value);
  return f16.is_nan(nan) ? nan : nan | 1;
}

template <class Word>
Channels unpack_words(const uint8_t* texel, uint32_t count) {
  Channels channels{};
  for (uint32_t i = 0; i < count; ++i)
    channels[i] = static_cast<uint32_t>(load<Word>(texel + i * sizeof(Word)));
  return channels;
}

}  // namespace

Channels unpack_texel(const TexelFormat& format, const uint8_t* texel) {
  const bool is_signed = format.kind == signed_integer || format.kind == snorm;
  const uint32_t count = format.channels;
  switch (format.bits) {
    case 8: return is_signed ? unpack_words<int8_t>(texel, count) : unpack_words<uint8_t>(texel, count);
    case 16: return is_signed ? unpack_words<int16_t>(texel, count) : unpack_words<uint16_t>(texel, count);
    case 32: return unpack_words<uint32_t>(texel, count);
    default: {
      const auto word = load<uint32_t>(texel);
      return {word & largest(10), word >> 10 & largest(10), word >> 20 & largest(10), word >> 30};
    }
  }
}

void pack_texel(const TexelFormat& format, const Channels& channels, uint8_t* texel) {
  if (format.bits == 10) {
    uint32_t word = 0;
    for (uint32_t i = 0; i < 4; ++i) word |= (channels[i] & largest(10)) << 10 * i;
    return store(texel, word);
  }
  const size_t size = format.bits / 8;
  for (uint32_t i = 0; i < format.channels; ++i) std::memcpy(texel + i * size, &channels[i], size);
}

uint32_t decode_channel(ChannelKind kind, uint32_t bits, uint32_t channel) {
  switch (kind) {
    case unorm:
      return std::bit_cast<uint32_t>(static_cast<float>(channel) / static_cast<float>(largest(bits)));
    case snorm: {
      const float value =
          static_cast<float>(static_cast<int32_t>(channel)) / static_cast<float>(largest(bits - 1));
      return std::bit_cast<uint32_t>(std::max(value, -1.0F));
    }
    case floating: return bits == 16 ? std::bit_cast<uint32_t>(half_to_float(channel)) : channel;
    default: return channel;
  }
}

uint32_t encode_channel(ChannelKind kind, uint32_t bits, uint32_t value) {
  const auto number = std::bit_cast<float>(value);
  switch (kind) {
    case unsigned_integer: return std::min(value, largest(bits));
    case signed_integer: {
      const auto limit = static_cast<int32_t>(largest(bits - 1));
      return std::clamp(static_cast<int32_t>(value), -limit - 1, limit);
    }
    case unorm: return encode_unorm(number, bits);
    case snorm: {
      const uint32_t magnitude = encode_normalized(std::abs(number), bits - 1);
      return number < 0 ? -magnitude : magnitude;
    }
    default: return bits == 16 ? encode_half(value) : value;
  }
}

}  // namespace lockstep::image
