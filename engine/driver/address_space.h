#pragma once

#include <map>

#include "cuda/owned.h"
#include "engine/engine.h"

namespace lockstep::engine::driver {

/// The recorded addresses that the driver let us have. They lie among the host's mappings, so make this
/// after cuInit and before the context, which would take some of them.
class Claims {
 public:
  /// `ranges` ascend.
  Claims(const cuda::Driver& driver, std::span<const AddressRange> ranges);
  Claims(const Claims&) = delete;
  Claims& operator=(const Claims&) = delete;
  ~Claims();

  bool cover(const AddressRange& range) const;
  /// Whether the driver let us have them all.
  bool complete() const { return complete_; }

 private:
  const cuda::Driver& driver_;
  std::vector<AddressRange> held_;
  bool complete_ = true;
};

/// Provides memory for ranges: under their recorded addresses where those are claimed, else elsewhere.
class AddressSpace {
 public:
  AddressSpace(const cuda::Driver& driver, cuda::CUdevice device, const Claims& claims, bool relocate);
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;
  ~AddressSpace();

  /// As Engine::reserve and Engine::release.
  uint64_t reserve(const AddressRange& range);
  void release(uint64_t address);

 private:
  /// Physical memory under whole granules. Neighbouring ranges share a granule, and so its mapping.
  struct Mapping {
    uint64_t size = 0;
    uint32_t users = 0;
  };
  using Mappings = std::map<uint64_t, Mapping>;

  AddressRange granules_of(const AddressRange& range) const;
  Mappings::iterator first_ending_after(uint64_t address);
  bool map(const AddressRange& granules);
  /// Takes one user from each mapping under `granules`.
  void unmap(const AddressRange& granules);
  bool create_mapping(const AddressRange& granules) const;
  uint64_t move(const AddressRange& range);

  const cuda::Driver& driver_;
  const Claims& claims_;
  cuda::CUmemAllocationProp properties_;
  /// 0 when every range moves.
  size_t granule_ = 0;
  Mappings mappings_;
  /// By the address that reserve() returned.
  std::map<uint64_t, AddressRange> in_place_;
  std::map<uint64_t, cuda::Owned<cuda::CUdeviceptr>> moved_;
};

}  // namespace lockstep::engine::driver
