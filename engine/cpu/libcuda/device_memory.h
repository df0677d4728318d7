#pragma once

#include "cuda/slot_allocator.h"
#include "engine/cpu/libcuda/handle_table.h"
#include "engine/cpu/libcuda/virtual_memory.h"

namespace lockstep::engine::cpu::libcuda {

/// A range of linear memory that the driver knows.
struct Region {
  enum class Kind : uint8_t { allocation, variable, pinned, registered, managed };

  Kind kind = Kind::allocation;
  CUcontext context = nullptr;
  Memory memory;  ///< Its id is 0 for host memory that is too large to mirror.
  std::unique_ptr<AddressClaim> claim;
  Bytes mirrored;  ///< Host memory: what its mirror in the engine holds.

  bool on_host() const { return kind != Kind::allocation && kind != Kind::variable; }
};

/// All memory that copies and kernels can name.
///
/// The engine never touches host memory. Pinned, registered and managed ranges have a mirror in it at the
/// same address instead, which is brought up to date around each operation.
class DeviceMemory : public MemoryLookup {
 public:
  static constexpr uint64_t capacity = uint64_t{8} << 30;
  static constexpr uint64_t alignment = 512;
  /// Each launch pays for every mirror, so larger host ranges are for copies only.
  static constexpr uint64_t largest_mirror = uint64_t{4} << 20;

  DeviceMemory(Engine& engine, Resources& resources)
      : engine_(engine), resources_(resources), mapped_(engine, resources) {}

  uint64_t allocate(CUcontext context, uint64_t size);
  /// `kind` is pinned or managed.
  uint64_t allocate_on_host(CUcontext context, uint64_t size, Region::Kind kind);
  void register_host(CUcontext context, uint64_t address, uint64_t size);
  Memory add_variable(trace::ModuleId module, const std::string& name, CUcontext context);
  /// Null when no region holds the byte.
  const Region* region_at(uint64_t address) const;
  /// `address` starts a region.
  void remove(uint64_t address);

  CUarray create_array(CUcontext context, const trace::ArrayShape& shape);
  void destroy_array(CUarray array);

  /// The context's modules, which own the variables, must be gone.
  void remove_all_of(CUcontext context);

  uint64_t available() const { return capacity - used_; }
  VirtualMemory& mapped() { return mapped_; }

  std::optional<Memory> find(CUdeviceptr address) const override;
  /// Throws for an unknown array.
  std::optional<Memory> find(CUarray array) const override;

  void copy(const CUDA_MEMCPY3D& copy);
  void fill(const trace::Fill& fill);
  void launch(const trace::Kernel& kernel, const trace::Launch& launch);

 private:
  struct Array {
    CUcontext context = nullptr;
    Memory memory;
  };

  void add_host_region(Region region);
  /// Runs `operation` with the mirrors that `wanted` picks by id equal to the host's memory.
  template <class Wanted, class Operation>
  void with_mirrors(const Wanted& wanted, const Operation& operation);
  void update_mirror(Region& region);
  void update_host(Region& region);

  Engine& engine_;
  Resources& resources_;
  VirtualMemory mapped_;
  std::map<uint64_t, Region> regions_;
  HandleTable<CUarray, Array> arrays_;
  /// Claimed at the first allocation, so that a replay can reserve recorded addresses before that.
  std::optional<AddressClaim> heap_;
  SlotAllocator heap_blocks_;
  uint64_t used_ = 0;
};

}  // namespace lockstep::engine::cpu::libcuda
