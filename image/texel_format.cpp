#include "image/texel_format.h"

#include <fmt/core.h>

#include <array>

namespace lockstep::image {
namespace {

using enum ChannelKind;

struct CudaFormat {
  uint32_t code;
  ChannelKind kind;
  uint8_t bits;
  uint8_t channels;  ///< 0: the array's descriptor says.
};

constexpr std::array<CudaFormat, 21> cuda_formats{{
    {0x01, unsigned_integer, 8, 0},
    {0x02, unsigned_integer, 16, 0},
    {0x03, unsigned_integer, 32, 0},
    {0x08, signed_integer, 8, 0},
    {0x09, signed_integer, 16, 0},
    {0x0a, signed_integer, 32, 0},
    {0x10, floating, 16, 0},
    {0x20, floating, 32, 0},
    {0x50, unorm, 10, 4},
    {0xc0, unorm, 8, 1},
    {0xc1, unorm, 8, 2},
    {0xc2, unorm, 8, 4},
    {0xc3, unorm, 16, 1},
    {0xc4, unorm, 16, 2},
    {0xc5, unorm, 16, 4},
    {0xc6, snorm, 8, 1},
    {0xc7, snorm, 8, 2},
    {0xc8, snorm, 8, 4},
    {0xc9, snorm, 16, 1},
    {0xca, snorm, 16, 2},
    {0xcb, snorm, 16, 4},
}};

bool allows(const CudaFormat& format, uint32_t channels) {
  return format.channels == 0 ? channels == 1 || channels == 2 || channels == 4 : channels == format.channels;
}

}  // namespace

std::optional<TexelFormat> from_cuda_format(uint32_t code, uint32_t channels) {
  for (const CudaFormat& known : cuda_formats) {
    if (known.code == code && allows(known, channels)) {
      return TexelFormat{known.kind, known.bits, static_cast<uint8_t>(channels)};
    }
  }
  return std::nullopt;
}

std::optional<uint32_t> to_cuda_format(const TexelFormat& format) {
  for (const CudaFormat& known : cuda_formats) {
    if (known.kind == format.kind && known.bits == format.bits && allows(known, format.channels)) {
      return known.code;
    }
  }
  return std::nullopt;
}

std::string to_string(const TexelFormat& format) {
  if (format.bits == 10) return "rgb10a2unorm";
  constexpr std::array suffixes{"ui", "i", "unorm", "snorm", "f"};
  return fmt::format("{}{}{}", std::string_view("rgba").substr(0, format.channels), format.bits,
                     suffixes.at(static_cast<size_t>(format.kind)));
}

}  // namespace lockstep::image
