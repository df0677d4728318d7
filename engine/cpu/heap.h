#pragma once

#include <map>

#include "engine/cpu/memory.h"

namespace lockstep::engine::cpu {

/// The global memory that is no resource: what kernels get from malloc, and the counter through which the
/// blocks of a cooperative launch synchronise. No address is used twice, so a use after free is caught.
class Heap {
 public:
  static constexpr AddressRange addresses{zone::windows + zone::size / 2, zone::size / 2};
  static constexpr uint64_t grid_workspace = addresses.start;

  /// Whether an address that this engine does not know could have come from malloc on the recording GPU.
  static bool could_be_a_gpus(uint64_t address) {
    return address > UINT32_MAX && address >> 47 == 0 && (address < zone::symbols || address >= zone::end);
  }

  void begin_launch();
  /// Whether something that the launch allocated has not been freed.
  bool outlives_launch() const { return blocks_.lower_bound(launch_start_) != blocks_.end(); }

  /// Memory that is full of `fill`, or 0 if there is no room.
  uint64_t allocate(uint64_t size, uint8_t fill);
  /// False if no allocation starts there.
  bool free(uint64_t address);
  /// As AddressSpace::find().
  Region find(uint64_t address);

 private:
  std::map<uint64_t, Storage> blocks_;
  uint64_t next_ = addresses.start + 4096;
  uint64_t launch_start_ = next_;
  uint64_t used_ = 0;
};

}  // namespace lockstep::engine::cpu
