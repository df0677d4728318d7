#pragma once

// HIP has arrays of integers and floats only. The other formats get d4r's backing: integers of the same
// width for UNORM and SNORM, and four floats for 10:10:10:2.

#include "base/bytes.h"
#include "image/texel_format.h"

namespace lockstep::engine::hip {

image::TexelFormat backing_of(const image::TexelFormat& format);

/// Whether the backing's bytes are not the format's.
inline bool is_widened(const image::TexelFormat& format) {
  return format.bits == 10;
}

/// 10:10:10:2 texels as floats: each code over the largest of its channel.
Bytes widen(ByteView texels);

/// Floats that stand for no code.
struct Strays {
  uint64_t texels = 0;
  uint64_t first_texel = 0;
  uint32_t channel = 0;  ///< Of the first.
};

/// The reverse of widen(). A float counts as a code within two units in the last place, which is as far as
/// multiplying by a reciprocal can be from dividing. Any other gets the nearest code and is counted.
Strays narrow(ByteView floats, MutableByteView texels);

}  // namespace lockstep::engine::hip
