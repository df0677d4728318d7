#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace lockstep::compare {

struct Pixel {
  uint64_t x = 0;
  uint64_t y = 0;
  uint64_t z = 0;
};

/// How bytes form an image, where they do.
struct PixelGrid {
  uint64_t pixel_bytes = 0;
  uint64_t row_bytes = 0;
  uint64_t rows = 0;
  Pixel origin;  ///< Of byte 0.

  Pixel pixel_at(uint64_t byte) const;
};

/// A kernel's parameter, or a field of one, that names a resource.
struct ParameterPointer {
  uint32_t index = 0;   ///< From 0.
  uint32_t offset = 0;  ///< In the parameter block.
  uint64_t target = 0;  ///< The byte of the resource that it points to.
};

/// How one resource, or one readback, differs from its golden.
struct Difference {
  uint32_t resource = 0;
  std::string label;      ///< As in "array 4 (256x144 rgba16f)".
  bool readback = false;  ///< Bytes then count from the start of what the host received.
  /// The one that points closest below the first differing byte comes first.
  std::vector<ParameterPointer> parameters;

  /// With `hashed_pages` alone, the start of the first such page.
  uint64_t first_byte = 0;
  uint64_t differing_bytes = 0;
  uint64_t hashed_pages = 0;  ///< Pages that differ from a golden of which only the hash was kept.

  std::optional<Pixel> pixel;  ///< The first that differs.
  uint64_t differing_pixels = 0;

  /// The pixel, or the aligned word, that holds the first differing byte.
  Bytes golden;
  Bytes actual;

  bool found() const { return differing_bytes != 0 || hashed_pages != 0; }
};

/// Adds to `difference` the bytes from `offset` on that are not identical. Calls go by ascending offset,
/// and split no pixel.
void add_differing_bytes(Difference& difference, const std::optional<PixelGrid>& grid, uint64_t offset,
                         ByteView golden, ByteView actual);

void add_differing_hash(Difference& difference, uint64_t page_offset);

}  // namespace lockstep::compare
