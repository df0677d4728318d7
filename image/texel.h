#pragma once

// Single texels, converted as NVIDIA's texture and surface units convert them.

#include <array>

#include "image/texel_format.h"

namespace lockstep::image {

/// One word for each of red, green, blue and alpha.
using Channels = std::array<uint32_t, 4>;

/// The bits of each channel, sign-extended if it is a signed integer or SNORM; 0 for one that is missing.
Channels unpack_texel(const TexelFormat& format, const uint8_t* texel);
/// Keeps the low bits of each channel that the format has.
void pack_texel(const TexelFormat& format, const Channels& channels, uint8_t* texel);

/// What an unpacked channel reads as: an integer for the integer kinds, else the bits of a float.
uint32_t decode_channel(ChannelKind kind, uint32_t bits, uint32_t channel);
/// The inverse of decode_channel(), as a formatted surface store does it: it does not round to nearest.
uint32_t encode_channel(ChannelKind kind, uint32_t bits, uint32_t value);

}  // namespace lockstep::image
