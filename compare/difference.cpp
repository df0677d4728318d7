#include "compare/difference.h"

#include <algorithm>

namespace lockstep::compare {

Position PixelGrid::pixel_at(uint64_t byte) const {
  const uint64_t row = byte / row_bytes;
  return {origin.x + byte % row_bytes / pixel_bytes, origin.y + row % rows, origin.z + row / rows};
}

ByteCounts count_bytes(const std::optional<PixelGrid>& grid, ByteView golden, ByteView actual,
                       ThreadPool* pool) {
  return count_bytes({golden, actual}, pool, grid ? grid->pixel_bytes : 0);
}

void add_differing_bytes(Difference& difference, const std::optional<PixelGrid>& grid, uint64_t offset,
                         ByteView golden, ByteView actual, const ByteCounts& counts) {
  if (counts.differing != 0 && difference.differing_bytes == 0) {
    const size_t unit = grid ? grid->pixel_bytes : sizeof(uint64_t);
    const size_t start = round_down(counts.first, unit);
    const size_t end = std::min(start + unit, golden.size());
    difference.first_byte = offset + counts.first;
    difference.golden.assign(golden.data() + start, golden.data() + end);
    difference.actual.assign(actual.data() + start, actual.data() + end);
    if (grid) difference.pixel = grid->pixel_at(difference.first_byte);
  }
  difference.differing_bytes += counts.differing;
  difference.differing_pixels += counts.pixels;
}

void add_differing_hash(Difference& difference, uint64_t page_offset) {
  if (!difference.found()) difference.first_byte = page_offset;
  ++difference.hashed_pages;
}

}  // namespace lockstep::compare
