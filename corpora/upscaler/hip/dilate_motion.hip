#include "upscaler.h"

namespace lockstep::corpus::upscaler {

/// Gives each pixel the motion of its nearest neighbour in depth, so that an edge moves with what is in
/// front.
extern "C" __global__ void dilate_motion(DilateMotion p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  float nearest = fetch(p.depth, p.size, x, y).x;
  int2 from{x, y};
  for (int row = y - 1; row <= y + 1; ++row) {
    for (int column = x - 1; column <= x + 1; ++column) {
      const float depth = fetch(p.depth, p.size, column, row).x;
      if (depth < nearest) {
        nearest = depth;
        from = {column, row};
      }
    }
  }
  store_halves(p.dilated, x, y, rgb(fetch(p.motion, p.size, from.x, from.y)), 0.0f);
}

}  // namespace lockstep::corpus::upscaler
