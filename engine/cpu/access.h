#pragma once

// How an operation reaches memory. Every access is checked.

#include "engine/cpu/warp.h"

namespace lockstep::engine::cpu {

enum class Space : uint32_t { global, constant, shared, local, parameters, generic };

/// Where a generic address points. Constant memory lies among global memory.
inline Space space_at(uint64_t address) {
  const uint64_t start = round_down(address, window::size);
  return start == window::shared       ? Space::shared
         : start == window::local      ? Space::local
         : start == window::parameters ? Space::parameters
                                       : Space::global;
}

/// The fast path, for a full warp whose lanes' addresses lie `Stride` bytes apart in the region that the
/// operation last used. Returns the memory of lane 0, or null for any other access. `op` and `size` are as
/// for Access.
template <uint64_t Stride, bool Writes>
[[gnu::always_inline]] inline uint8_t* in_a_row(Warp& warp, const Op& op, uint64_t size) {
  constexpr uint64_t span = (warp_size - 1) * Stride;
  const Lanes<uint64_t>& bases = warp.wide(op.sources[0]);
  const uint64_t first = bases[0];
  if (bases[warp_size - 1] - first != span || warp.active() != all_lanes) return nullptr;
  uint64_t deviation = (first + op.immediate) & (size - 1);
  for (uint64_t lane = 0; lane < warp_size; ++lane) deviation |= bases[lane] - lane * Stride - first;
  const Region& region = warp.block().recent_region(op);
  if (deviation != 0 || !region.lasting || !region.holds(first + op.immediate, span + size)) return nullptr;
  const uint64_t offset = first + op.immediate - region.start;
  if (Writes && region.storage != nullptr) {
    region.storage->mark_written(offset);
    region.storage->mark_written(offset + span + size - 1);
  }
  return region.data + offset;
}

/// Resolves the accesses of one operation, whose first source and immediate add up to the address, and
/// whose mode is the Space. `size` is a power of two, and the alignment that the accesses need.
class Access {
 public:
  [[gnu::always_inline]] Access(Warp& warp, const Op& op, uint64_t size, bool writes)
      : warp_(warp),
        op_(op),
        bases_(warp.wide(op.sources[0])),
        offset_(op.immediate),
        size_(size),
        writes_(writes) {
    enter(warp.block().recent_region(op));
  }

  uint64_t address(uint32_t lane) const { return bases_[lane] + offset_; }

  [[gnu::always_inline]] uint8_t* at(uint32_t lane) { return at(lane, address(lane)); }

  [[gnu::always_inline]] uint8_t* at(uint32_t lane, uint64_t address) {
    if (address - region_.start >= reach_ || (address & (size_ - 1)) != 0) [[unlikely]] {
      enter(look_up(warp_, op_, lane, address, size_, writes_));
    }
    const uint64_t offset = address - region_.start;
    // An access to an unaligned buffer may straddle two of its pages.
    if (writes_ && region_.storage != nullptr) {
      region_.storage->mark_written(offset);
      region_.storage->mark_written(offset + size_ - 1);
    }
    return region_.data + offset;
  }

  /// Whether the last access was to global memory.
  bool in_global_memory() const { return region_.storage != nullptr; }

  /// For a load. If all active lanes are valid in one region, returns its memory and fills in each lane's
  /// offset, 0 for an inactive lane. Otherwise returns null.
  [[gnu::always_inline]] const uint8_t* in_one_region(Lanes<uint64_t>& offsets) {
    const LaneMask active = warp_.active();
    at(std::countr_zero(active));
    const uint64_t shift = offset_ - region_.start;
    uint64_t outside = 0;
    uint64_t low_bits = 0;
    for (uint32_t lane = 0; lane < warp_size; ++lane) {
      const uint64_t used = (active & lane_bits[lane]) != 0 ? UINT64_MAX : 0;
      offsets[lane] = (bases_[lane] + shift) & used;
      outside |= offsets[lane] | (reach_ - 1 - offsets[lane]);
      low_bits |= (bases_[lane] + offset_) & used;
    }
    return outside >> 63 == 0 && (low_bits & (size_ - 1)) == 0 ? region_.data : nullptr;
  }

 private:
  /// Faults unless the region that it returns allows the access.
  static Region look_up(Warp& warp, const Op& op, uint32_t lane, uint64_t address, uint64_t size,
                        bool writes);

  [[gnu::always_inline]] void enter(const Region& region) {
    region_ = region;
    reach_ = region.lasting && region.size >= size_ ? region.size - size_ + 1 : 0;
  }

  Warp& warp_;
  const Op& op_;
  const Lanes<uint64_t>& bases_;
  uint64_t offset_;
  uint64_t size_;
  bool writes_;
  Region region_;
  uint64_t reach_ = 0;  ///< Offsets below this in region_ need no look-up.
};

}  // namespace lockstep::engine::cpu
