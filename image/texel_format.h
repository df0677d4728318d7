#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace lockstep::image {

enum class ChannelKind : uint8_t { unsigned_integer, signed_integer, unorm, snorm, floating };

/// The layout of one uncompressed texel. Channels lie in order from the lowest bits up.
struct TexelFormat {
  ChannelKind kind = ChannelKind::unsigned_integer;
  uint8_t bits = 8;      ///< Per channel: 8, 16 or 32; 10 stands for 10:10:10:2.
  uint8_t channels = 1;  ///< 1, 2 or 4.

  uint32_t bytes() const { return bits == 10 ? 4 : bits / 8 * channels; }
  uint32_t channel_bits(uint32_t channel) const { return bits == 10 && channel == 3 ? 2 : bits; }
  friend bool operator==(const TexelFormat&, const TexelFormat&) = default;
};

/// From a CUarray_format and a channel count. Nothing for compressed, planar and invalid ones.
std::optional<TexelFormat> from_cuda_format(uint32_t code, uint32_t channels);

/// The CUarray_format. Nothing when CUDA has no such format.
std::optional<uint32_t> to_cuda_format(const TexelFormat& format);

/// As in "rgba16f", "r8ui" or "rgb10a2unorm".
std::string to_string(const TexelFormat& format);

}  // namespace lockstep::image
