#pragma once

#include <memory>
#include <set>

#include "engine/alias_group.h"
#include "engine/cpu_driver/address_space.h"
#include "engine/cpu_driver/resources.h"

namespace lockstep::engine::cpu::libcuda {

/// Reserved address ranges, and the allocations that are mapped into them.
///
/// A reservation is one buffer of the engine, so that a copy can run across mappings. Copies and fills
/// stay inside what is mapped; kernels can reach all of a reservation that has a mapping.
class VirtualMemory {
 public:
  static constexpr uint64_t granularity = uint64_t{2} << 20;

  VirtualMemory(Engine& engine, Resources& resources) : engine_(engine), resources_(resources) {}

  uint64_t reserve(uint64_t size, uint64_t alignment, uint64_t wish);
  void free(uint64_t address, uint64_t size);

  CUmemGenericAllocationHandle create(uint64_t size);
  void release(CUmemGenericAllocationHandle handle);

  void map(uint64_t address, uint64_t size, CUmemGenericAllocationHandle handle);
  void unmap(uint64_t address, uint64_t size);
  void set_access(uint64_t address, uint64_t size, bool accessible);

  /// The allocations that are mapped more than once.
  std::vector<AliasGroup> alias_groups() const;

  /// The reservation's buffer, cut off where the accessible run that holds `address` ends.
  std::optional<Memory> find(uint64_t address) const;

 private:
  struct Allocation {
    uint64_t size = 0;
    bool is_released = false;
    std::set<uint64_t> mapped_at;
    Bytes contents;  ///< While it is not mapped, if it ever was.
  };

  struct Mapping {
    uint64_t size = 0;
    CUmemGenericAllocationHandle allocation = 0;
    bool accessible = false;
  };

  struct Reservation {
    std::unique_ptr<AddressClaim> claim;
    Memory memory;  ///< Its id is 0 while nothing is mapped.
    std::map<uint64_t, Mapping> mappings;
  };

  trace::Place place_of(uint64_t address) const;
  Reservation& reservation_holding(uint64_t address, uint64_t size);
  /// The starts of the mappings that make up exactly this range.
  static std::vector<uint64_t> whole_mappings(const Reservation& reservation, uint64_t address,
                                              uint64_t size);

  Engine& engine_;
  Resources& resources_;
  std::map<uint64_t, Reservation> reservations_;
  std::map<CUmemGenericAllocationHandle, Allocation> allocations_;
  CUmemGenericAllocationHandle last_handle_ = 0;
};

/// In a map by start address, the last entry that starts at or before `address`; else end().
template <class Map>
auto at_or_before(Map& map, uint64_t address) {
  const auto after = map.upper_bound(address);
  return after == map.begin() ? map.end() : std::prev(after);
}

}  // namespace lockstep::engine::cpu::libcuda
