#pragma once

// What texture and surface instructions share.

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

/// Indices into Op::sources of a texture or surface operation. Op::immediate holds its Geometry.
enum ObjectSource : size_t { handle_source, x_source, y_source, z_source, layer_source, first_other_source };

/// An operation with the geometry, and the handle and coordinates in operand `index`, filled in.
Op located(Decoder& d, size_t index, Type coordinate);
/// The handle in operand `index`, which has `parts` elements in all.
Value read_handle(Decoder& d, size_t index, size_t parts);

/// Finds the object of each lane.
class Objects {
 public:
  /// `vet` throws for an object that the operation cannot use.
  Objects(Warp& warp, const Op& op, void (*vet)(Warp&, const Op&, const Texture&) = nullptr)
      : warp_(warp), op_(op), vet_(vet) {}

  uint32_t handle(uint32_t lane) const {
    return static_cast<uint32_t>(warp_.wide(op_.sources[handle_source])[lane]);
  }

  const Texture& of(uint32_t lane) {
    return last_ != nullptr && handle(lane) == last_handle_ ? *last_ : find(lane);
  }

 private:
  const Texture& find(uint32_t lane);

  Warp& warp_;
  const Op& op_;
  void (*vet_)(Warp&, const Op&, const Texture&);
  const Texture* last_ = nullptr;
  uint32_t last_handle_ = 0;
};

/// Throws Unsupported if the instruction's geometry is not the object's.
void check_geometry(Warp& warp, const Op& op, const Texture& object);

}  // namespace lockstep::engine::cpu
