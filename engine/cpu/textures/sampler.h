#pragma once

// Which texels NVIDIA's texture unit reads, and with what weights. engine/cpu/README.md states the rules.

#include <array>
#include <optional>

#include "engine/cpu/textures/texture.h"
#include "image/texel.h"

namespace lockstep::engine::cpu {

using Vector = std::array<float, 3>;

/// What a read asks for, besides its coordinates. A texture of one dimension is one row, read at y = 0.
struct Lookup {
  std::array<int32_t, 3> offset{};  ///< In texels.
  uint32_t layer = 0;
  /// The mip level: whole for fetch(); in 256ths for the others, which add the sampler's bias.
  std::optional<int32_t> level;
};

/// Why the functions below cannot read the texture; null if they can.
const char* unsupported_feature(const Texture& texture);

/// The texel at integer coordinates.
image::Channels fetch(const Texture& texture, const std::array<int32_t, 3>& at, const Lookup& lookup);

/// The filtered value at a position, or in a direction from the centre of a cube.
image::Channels sample(const Texture& texture, const Vector& at, const Lookup& lookup);

/// One channel of the four texels that a linear filter would read, in tld4's order.
image::Channels gather(const Texture& texture, const Vector& at, const Lookup& lookup, uint32_t channel);

/// Lookup::level for a level of detail.
int32_t fixed_level(float level);
/// Lookup::level for the gradients of normalised coordinates. The hardware's can be a few 256ths away.
int32_t level_of_gradients(const Texture& texture, const Vector& along_x, const Vector& along_y);

}  // namespace lockstep::engine::cpu
