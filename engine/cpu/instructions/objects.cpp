#include "engine/cpu/instructions/objects.h"

namespace lockstep::engine::cpu {

Value read_handle(Decoder& d, size_t index, size_t parts) {
  const ptx::Operand& place = d.operand(index);
  if (place.kind != ptx::OperandKind::address || place.elements.size() != parts || place.value != 0 ||
      place.elements[0].kind == ptx::OperandKind::symbol) {
    d.refuse("it is supported only with the handle of a texture or surface object");
  }
  return d.read(place.elements[0], types::u64);
}

Op located(Decoder& d, size_t index, Type coordinate) {
  const auto geometry =
      static_cast<Geometry>(d.require_one_of({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"}));
  Op op{.sources = {read_handle(d, index, 2).slot}, .immediate = static_cast<uint64_t>(geometry)};
  const uint32_t first = is_layered(geometry) ? 1 : 0;
  const uint32_t count = is_cube(geometry) ? 3 : axes_of(geometry);
  // Coordinates may be padded to four.
  const ptx::Operand& vector = d.operand(index).elements[1];
  const auto given = d.elements(vector, vector.elements.size() == 4 ? 4 : first + count);
  for (uint32_t i = 0; i < 3; ++i)
    op.sources[x_source + i] = (i < count ? d.read(given[first + i], coordinate) : d.constant(0)).slot;
  op.sources[layer_source] = (first == 1 ? d.read(given[0], types::u32) : d.constant(0)).slot;
  return op;
}

const Texture& Objects::find(uint32_t lane) {
  last_handle_ = handle(lane);
  last_ = warp_.grid().textures.find(last_handle_);
  if (last_ == nullptr)
    warp_.fault(lane, fmt::format("handle {:#x} is no live texture or surface", last_handle_));
  if (vet_ != nullptr) vet_(warp_, op_, *last_);
  return *last_;
}

void check_geometry(Warp& warp, const Op& op, const Texture& object) {
  if (object.geometry != static_cast<Geometry>(op.immediate))
    warp.refuse("a texture or surface of another geometry than the instruction's is not supported");
}

}  // namespace lockstep::engine::cpu
