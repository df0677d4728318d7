#include "compare/difference.h"

#include <algorithm>

namespace lockstep::compare {

Position PixelGrid::pixel_at(uint64_t byte) const {
  const uint64_t row = byte / row_bytes;
  return {origin.x + byte % row_bytes / pixel_bytes, origin.y + row % rows, origin.z + row / rows};
}

void add_differing_bytes(Difference& difference, const std::optional<PixelGrid>& grid, uint64_t offset,
                         ByteView golden, ByteView actual) {
  if (std::equal(golden.begin(), golden.end(), actual.begin())) return;
  const size_t unit = grid ? grid->pixel_bytes : sizeof(uint64_t);
  for (size_t start = 0; start < golden.size(); start += unit) {
    const size_t size = std::min(unit, golden.size() - start);
    const ByteView expected = golden.subspan(start, size);
    const ByteView got = actual.subspan(start, size);
    size_t differing = 0;
    for (size_t at = 0; at < size; ++at) differing += expected[at] != got[at] ? 1 : 0;
    if (differing == 0) continue;
    if (difference.differing_bytes == 0) {
      difference.first_byte = offset + start + (std::ranges::mismatch(expected, got).in1 - expected.begin());
      difference.golden.assign(expected.begin(), expected.end());
      difference.actual.assign(got.begin(), got.end());
      if (grid) difference.pixel = grid->pixel_at(difference.first_byte);
    }
    difference.differing_bytes += differing;
    if (grid) ++difference.differing_pixels;
  }
}

void add_differing_hash(Difference& difference, uint64_t page_offset) {
  if (!difference.found()) difference.first_byte = page_offset;
  ++difference.hashed_pages;
}

}  // namespace lockstep::compare
