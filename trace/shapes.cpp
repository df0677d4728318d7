#include "trace/shapes.h"

#include <fmt/core.h>

#include <algorithm>

#include "trace/outline.h"
#include "trace/seek.h"

namespace lockstep::trace {
namespace {

constexpr uint64_t steps_around = 4096;
constexpr size_t most_planes_in_resource = 256;

bool lies_in(const Plane& plane, const Resource& resource) {
  return fits(plane.offset, plane.row_bytes, resource.size) &&
         plane.rows - 1 <= (resource.size - plane.offset - plane.row_bytes) / plane.pitch;
}

}  // namespace

std::string describe(const Plane& plane) {
  std::string text = fmt::format("{} rows", plane.rows);
  if (plane.row_bytes != 0) text += fmt::format(" of {} bytes", plane.row_bytes);
  if (plane.pitch != plane.row_bytes) text += fmt::format(", pitch {}", plane.pitch);
  if (plane.offset != 0) text += fmt::format(", from byte {}", plane.offset);
  return text;
}

std::optional<Plane> allocated_plane(const Resource& resource) {
  if (resource.kind != ResourceKind::buffer || resource.pitch == 0 || resource.size / resource.pitch < 2)
    return std::nullopt;
  return Plane{0, std::min<uint64_t>(resource.shape.width, resource.pitch), resource.size / resource.pitch,
               resource.pitch};
}

std::optional<Plane> Shapes::at(const Resource& resource, uint64_t byte, uint64_t step) {
  if (resource.kind == ResourceKind::array) return std::nullopt;
  const std::optional<Plane> allocated = allocated_plane(resource);
  if (allocated && allocated->row_bytes != 0) return allocated;
  read_around(step);
  const auto known = planes_.find(resource.id);
  if (known == planes_.end()) return allocated;
  std::optional<Plane> largest;
  for (const Plane& plane : known->second) {
    if (!plane.holds(byte) || !lies_in(plane, resource)) continue;
    // Without its width an allocation still says more than a copy of a part of it.
    if (allocated && (plane.rows != allocated->rows || plane.pitch != allocated->pitch)) continue;
    if (!largest || plane.rows * plane.row_bytes > largest->rows * largest->row_bytes) largest = plane;
  }
  return largest ? largest : allocated;
}

void Shapes::add(const Place& place, const Extent& extent) {
  if (place.on_host() || extent.height < 2 || extent.width == 0 || place.row_pitch < extent.width) return;
  const bool has_adjacent_slices = extent.depth > 1 && place.slice_pitch == place.row_pitch * extent.height;
  std::set<Plane>& planes = planes_[place.resource];
  if (planes.size() < most_planes_in_resource)
    planes.insert({place.offset, extent.width, extent.height * (has_adjacent_slices ? extent.depth : 1),
                   place.row_pitch});
}

void Shapes::read_around(uint64_t step) {
  step = std::min(step, UINT64_MAX / 2);
  if (step + steps_around <= last_read_) return;
  const uint64_t first = std::max(last_read_ + 1, step - std::min(step, steps_around));
  // Each read starts at a checkpoint, so each reaches twice as far as the one before.
  last_read_ = step + (steps_around << std::min<uint64_t>(++reads_, 32));
  const auto take = [&](const Event& event) {
    if (const auto* object = std::get_if<Object>(&event); object != nullptr && object->view) {
      const LinearView& view = *object->view;
      add({object->resource, view.offset, view.pitch}, {view.width * view.format.bytes(), view.height});
    }
    const auto* next = std::get_if<Step>(&event);
    if (next == nullptr || next->number < first) return true;
    if (const auto* fill = std::get_if<Fill>(&next->operation)) add(fill->to, fill->extent);
    if (const auto* copy = std::get_if<Copy>(&next->operation)) {
      add(copy->from, copy->extent);
      add(copy->to, copy->extent);
    }
    return next->number < last_read_;
  };
  try {
    if (reader_.header().outline.empty()) {
      for_each_event_from(reader_, checkpoint_before(reader_, first), take);
    } else {
      for_each_outlined_event(reader_, take);
    }
  } catch (const Error&) {
    return;  // Whoever needs those events reports the damage.
  }
}

}  // namespace lockstep::trace
