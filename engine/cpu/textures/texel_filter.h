#pragma once

// How NVIDIA's texture unit converts texels and adds them up. engine/cpu/README.md states the rules.

#include <array>
#include <span>

#include "engine/cpu/textures/texture.h"
#include "image/texel.h"

namespace lockstep::engine::cpu {

constexpr int weight_bits = 8;
constexpr int32_t full_weight = 1 << weight_bits;

/// Four neighbouring texels, row by row. A texel that is not `read` has weight 0, but weight 0 does not
/// mean that it is not read.
struct Quad {
  std::array<const uint8_t*, 4> texels{};  ///< Null for the border.
  std::array<int32_t, 4> weights{};
  std::array<bool, 4> read{};
  bool second_slice = false;  ///< Of the same level as the quad before it.
};

bool holds_integers(const image::TexelFormat& format);

/// What one texel reads as; null stands for the border.
image::Channels convert_texel(const Texture& texture, const uint8_t* texel);

/// The weighted sum of up to four quads, whose weights add up to full_weight.
image::Channels filter_texels(const Texture& texture, std::span<const Quad> quads);

}  // namespace lockstep::engine::cpu
