#include "replay/memory/boxes.h"

#include "trace/describe.h"

namespace lockstep::replay {

std::optional<compare::PixelGrid> pixel_grid(const trace::Resource& resource, const trace::State& state) {
  if (resource.kind == trace::ResourceKind::array) {
    return compare::PixelGrid{resource.shape.format.bytes(), resource.shape.row_bytes(),
                              resource.shape.rows()};
  }
  for (const trace::Object* object : state.objects_of(resource.id)) {
    if (!object->view) continue;
    const trace::LinearView& view = *object->view;
    if (view.offset == 0 && view.height > 1 && view.pitch * view.height == resource.size) {
      return compare::PixelGrid{view.format.bytes(), view.pitch, view.height};
    }
  }
  return std::nullopt;
}

std::optional<compare::Difference> compare_host_data(const trace::Copy& readback, const trace::State& state,
                                                     const Relocation& relocation, ByteView golden,
                                                     MutableByteView actual) {
  const trace::Resource& source = state.live(readback.from.resource).resource;
  if (relocation.may_alter(source)) {
    for_each_aligned_row(readback.from, readback.extent, [&](uint64_t offset, uint64_t size) {
      relocation.match_golden(actual.subspan(offset, size), golden.subspan(offset, size));
    });
  }
  std::optional<compare::PixelGrid> grid;
  if (source.kind == trace::ResourceKind::array) {
    grid = pixel_grid(source, state);
    grid = {grid->pixel_bytes, readback.extent.width, readback.extent.height,
            grid->pixel_at(readback.from.offset)};
  }
  compare::Difference difference{.resource = source.id, .label = describe(source), .readback = true};
  add_differing_bytes(difference, grid, 0, golden, actual);
  if (!difference.found()) return std::nullopt;
  return difference;
}

}  // namespace lockstep::replay
