#pragma once

// Pixels for the page: a pyramid of tiles, so that it loads only what is in view.
//
// Level 0 holds every pixel. Each channel of a sample of the next level is, bit for bit, the worst of four of
// this one, so a lone bad value shows at any zoom and in any choice of channels. Masked errors end with level
// 0, unless they are not finite. Slices lie one below the other.
//
// A tile is page/NAME-LEVEL-COLUMN-ROW.js, which calls lockstepTile(name, base64) with a zlib stream of
// byte planes: byte 0 of every golden sample, byte 1 and so on, then the same for golden XOR actual, unless
// the two are equal.

#include "base/scratch.h"
#include "base/thread_pool.h"
#include "compare/metrics/metrics.h"
#include "report/folder.h"

namespace lockstep::report {

/// Both sides hold `layout.bytes()`, which is not 0.
struct Picture {
  image::Layout layout;
  ByteView golden;
  ByteView actual;
  std::vector<compare::Rectangle> masks;
  std::vector<uint32_t> channels;  ///< Those that count, ascending; empty for all.
};

struct BadPixel {
  uint64_t x = 0;
  uint64_t row = 0;
  double error = 0;  ///< Of its worst channel that counts. Infinite if any differs and is not finite.
};

struct Pyramid {
  uint32_t tile_size = 0;  ///< Samples along each side, but at the right and lower edges.
  uint32_t levels = 0;
  std::vector<BadPixel> worst;       ///< The first few of finite error, from the largest down.
  std::vector<BadPixel> non_finite;  ///< The first few, in order.
  uint64_t non_finite_count = 0;
  double largest_error = 0;  ///< Between finite values that count.
  double lowest = 0;         ///< Of a sample of the finite golden values, without alpha.
  double highest = 0;
};

/// It makes the coarser levels in `memory`, one in each, and adds more as it needs them.
Pyramid write_tiles(Folder& folder, const std::string& name, const Picture& picture,
                    std::vector<Scratch>& memory, ThreadPool& pool);

}  // namespace lockstep::report
