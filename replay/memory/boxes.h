#pragma once

// Where bytes lie: behind an address or a handle, in an image, and in the box of a copy.

#include <algorithm>

#include "compare/difference.h"
#include "image/layout.h"
#include "replay/memory/relocation.h"
#include "trace/state.h"

namespace lockstep::replay {

/// What an address or a handle names.
struct Pointee {
  const trace::Resource* resource = nullptr;
  uint64_t offset = 0;
  std::optional<image::Layout> layout;  ///< That of an array, or of a texture over a buffer.
};

Pointee start_of(const trace::Resource& resource);
/// `word` is as it was recorded. Nothing if it names nothing that is live.
std::optional<Pointee> locate(uint64_t word, const trace::State& state);

/// Nothing unless the resource is an array, or a pitched buffer with a texture over all of it.
std::optional<compare::PixelGrid> pixel_grid(const trace::Resource& resource, const trace::State& state);

/// How the host's side of a readback differs, once the pointers in `actual` have been mapped back.
std::optional<compare::Difference> compare_host_data(const trace::Copy& readback, const trace::State& state,
                                                     const Relocation& relocation, ByteView golden,
                                                     MutableByteView actual, ThreadPool& pool);

/// Where a row of a box starts at `place`. Rows count on from slice to slice, and are packed on the host.
inline uint64_t row_start(const trace::Place& place, const trace::Extent& extent, uint64_t row) {
  if (place.on_host()) return row * extent.width;
  return place.offset + row % extent.height * place.row_pitch + row / extent.height * place.slice_pitch;
}

/// Where the last row of a box ends at `place`.
inline uint64_t end_of(const trace::Place& place, const trace::Extent& extent) {
  if (extent.bytes() == 0) return place.offset;
  return row_start(place, extent, extent.height * extent.depth - 1) + extent.width;
}

/// Calls `visit(offset, start)` for each row of a packed box: where it lies in the box, and at `place`.
template <class Visit>
void for_each_row(const trace::Place& place, const trace::Extent& extent, Visit visit) {
  if (extent.bytes() == 0) return;
  for (uint64_t row = 0; row < extent.height * extent.depth; ++row)
    visit(row * extent.width, row_start(place, extent, row));
}

/// Calls `visit(offset, size)` for each row, from its first byte that is 4-aligned at `place`.
template <class Visit>
void for_each_aligned_row(const trace::Place& place, const trace::Extent& extent, Visit visit) {
  for_each_row(place, extent, [&](uint64_t offset, uint64_t start) {
    const uint64_t skip = std::min(round_up(start, 4) - start, extent.width);
    visit(offset + skip, extent.width - skip);
  });
}

}  // namespace lockstep::replay
