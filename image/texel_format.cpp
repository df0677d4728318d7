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
  bool counts_channels = false;  ///< The code is for one channel, and the next two are for two and four.
};

constexpr std::array<CudaFormat, 13> cuda_formats{{
    {0x01, unsigned_integer, 8},
    {0x02, unsigned_integer, 16},
    {0x03, unsigned_integer, 32},
    {0x08, signed_integer, 8},
    {0x09, signed_integer, 16},
    {0x0a, signed_integer, 32},
    {0x10, floating, 16},
    {0x20, floating, 32},
    {0x50, unorm, 10},
    {0xc0, unorm, 8, true},
    {0xc3, unorm, 16, true},
    {0xc6, snorm, 8, true},
    {0xc9, snorm, 16, true},
}};

std::optional<uint32_t> code_of(const CudaFormat& format, uint32_t channels) {
  const bool allowed = channels == 4 || (format.bits != 10 && (channels == 1 || channels == 2));
  return allowed ? std::optional(format.code + (format.counts_channels ? channels / 2 : 0)) : std::nullopt;
}

}  // namespace

std::optional<TexelFormat> from_cuda_format(uint32_t code, uint32_t channels) {
  for (const CudaFormat& known : cuda_formats) {
    if (code_of(known, channels) == code)
      return TexelFormat{known.kind, known.bits, static_cast<uint8_t>(channels)};
  }
  return std::nullopt;
}

std::optional<uint32_t> to_cuda_format(const TexelFormat& format) {
  for (const CudaFormat& known : cuda_formats) {
    if (known.kind == format.kind && known.bits == format.bits) return code_of(known, format.channels);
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
