#include "replay/memory/boxes.h"

#include "trace/describe.h"

namespace lockstep::replay {

Pointee start_of(const trace::Resource& resource) {
  if (resource.kind != trace::ResourceKind::array) return {&resource};
  const trace::ArrayShape& shape = resource.shape;
  return {&resource, 0, image::layout_of(shape.format, shape.width, shape.rows(), shape.slices())};
}

std::optional<Pointee> locate(uint64_t word, const trace::State& state) {
  if (const auto entry = state.objects().find(word); entry != state.objects().end()) {
    const trace::Object& object = entry->second;
    if (!state.resources().contains(object.resource)) return std::nullopt;
    Pointee pointee = start_of(state.live(object.resource).resource);
    if (const std::optional<trace::LinearView>& view = object.view) {
      pointee.offset = view->offset;
      pointee.layout = image::layout_of(view->format, view->width, std::max<uint64_t>(view->height, 1));
      if (view->height != 0) pointee.layout->row_pitch = view->pitch;
    }
    return pointee;
  }
  const trace::Resource* resource = state.resource_at(word);
  if (resource == nullptr) return std::nullopt;
  return Pointee{resource, word - resource->address};
}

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
                                                     MutableByteView actual, ThreadPool& pool) {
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
  add_differing_bytes(difference, grid, 0, golden, actual, count_bytes(grid, golden, actual, &pool));
  if (!difference.found()) return std::nullopt;
  return difference;
}

}  // namespace lockstep::replay
