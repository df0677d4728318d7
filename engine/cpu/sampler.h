#pragma once

// What NVIDIA's texture unit returns. docs/cpu-engine.md states the rules.

#include "engine/cpu/texture.h"
#include "image/texel.h"

namespace lockstep::engine::cpu {

/// Why the two functions below cannot read the texture; null if they can.
const char* unsupported_feature(const Texture& texture);

/// The texel at integer coordinates, or zeros outside the texture.
image::Channels fetch(const Texture& texture, int32_t x, int32_t y);

/// The filtered value at a position. A texture of one dimension is one row, read at y = 0.
image::Channels sample(const Texture& texture, float x, float y);

}  // namespace lockstep::engine::cpu
