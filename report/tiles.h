#pragma once

// Pixels for the page: a pyramid of tiles, so that it loads only what is in view.
//
// Level 0 holds every pixel. A sample of the next level is, bit for bit, the worst of four samples of this
// one, so a lone bad pixel shows at any zoom. Slices lie one below the other.
//
// A tile is page/NAME-LEVEL-COLUMN-ROW.js, which calls lockstepTile(name, base64) with a zlib stream of
// byte planes: byte 0 of every golden sample, byte 1 and so on, then the same for golden XOR actual.

#include "base/thread_pool.h"
#include "image/layout.h"
#include "report/folder.h"

namespace lockstep::report {

struct Pyramid {
  uint32_t tile_size = 0;  ///< Samples along each side, but at the right and lower edges.
  uint32_t levels = 0;
  uint64_t worst_x = 0;
  uint64_t worst_row = 0;
  double largest_error = 0;  ///< Between finite values.
  double lowest = 0;         ///< Of the finite golden values in the coarsest level, without alpha.
  double highest = 0;
};

/// Both sides hold `layout.bytes()`, which is not 0.
Pyramid write_tiles(Folder& folder, const std::string& name, const image::Layout& layout, ByteView golden,
                    ByteView actual, ThreadPool& pool);

}  // namespace lockstep::report
