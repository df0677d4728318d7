#pragma once

#include "cuda/fingerprint/slot_allocator.h"
#include "engine/cpu_driver/handle_table.h"
#include "engine/cpu_driver/mirrors.h"
#include "engine/cpu_driver/virtual_memory.h"

namespace lockstep::engine::cpu::libcuda {

/// A range of linear memory that the driver knows.
struct Region {
  enum class Kind : uint8_t { allocation, variable, pinned, registered, managed, managed_variable, external };

  Kind kind = Kind::allocation;
  CUcontext context = nullptr;
  Memory memory;  ///< Its id is 0 for host memory that is too large to mirror.
  std::shared_ptr<AddressClaim> claim;

  bool on_host() const { return kind == Kind::pinned || kind == Kind::registered; }
  bool is_managed() const { return kind == Kind::managed || kind == Kind::managed_variable; }
};

/// All memory that copies and kernels can name.
class DeviceMemory : public MemoryLookup {
 public:
  static constexpr uint64_t capacity = uint64_t{8} << 30;
  static constexpr uint64_t alignment = 512;

  DeviceMemory(Engine& engine, Resources& resources)
      : engine_(engine), resources_(resources), mapped_(engine, resources), mirrors_(engine) {}

  uint64_t allocate(CUcontext context, uint64_t size);
  /// `kind` is pinned or managed.
  uint64_t allocate_on_host(CUcontext context, uint64_t size, Region::Kind kind);
  void register_host(CUcontext context, uint64_t address, uint64_t size);
  Memory add_variable(trace::ModuleId module, const std::string& name, CUcontext context, bool is_managed);
  /// A range of imported memory.
  void add_external(CUcontext context, const std::shared_ptr<AddressClaim>& file, uint64_t address,
                    uint64_t size);
  /// Null when no region holds the byte.
  const Region* region_at(uint64_t address) const;
  /// `address` starts a region.
  void remove(uint64_t address);

  CUarray create_array(CUcontext context, const trace::ArrayShape& shape,
                       std::optional<trace::Level> level = {});
  void destroy_array(CUarray array);
  /// With a `file`, its levels lie there, tightly packed from `address` on.
  CUmipmappedArray create_mipmap(CUcontext context, const trace::ArrayShape& shape, uint32_t levels,
                                 const std::shared_ptr<AddressClaim>& file = {}, uint64_t address = 0);
  CUarray level_of(CUmipmappedArray mipmap, uint32_t index) const;
  void destroy_mipmap(CUmipmappedArray mipmap);

  /// The context's modules, which own the variables, must be gone.
  void remove_all_of(CUcontext context);

  uint64_t available() const { return capacity - used_; }
  VirtualMemory& mapped() { return mapped_; }

  std::optional<Memory> find(CUdeviceptr address) const override;
  /// Throws for an unknown array.
  std::optional<Memory> find(CUarray array) const override;
  std::optional<Memory> find_mipmap(CUmipmappedArray mipmap) const override {
    return find(level_of(mipmap, 0));
  }

  void copy(const CUDA_MEMCPY3D& copy);
  void fill(const trace::Fill& fill);
  void launch(const trace::Kernel& kernel, const trace::Launch& launch);

 private:
  struct Array {
    CUcontext context = nullptr;
    Memory memory;
  };

  struct Mipmap {
    CUcontext context = nullptr;
    std::vector<CUarray> levels;
    std::shared_ptr<AddressClaim> file;
  };

  void remove_array(CUarray array);
  void add_host_region(Region region);
  /// Runs `operation` on two resources, or on Mirrors::all, as if mirrors and aliases were one memory.
  template <class Operation>
  void coherently(trace::ResourceId first, trace::ResourceId second, const Operation& operation);

  Engine& engine_;
  Resources& resources_;
  VirtualMemory mapped_;
  std::map<uint64_t, Region> regions_;
  Mirrors mirrors_;
  HandleTable<CUarray, Array> arrays_;
  HandleTable<CUmipmappedArray, Mipmap> mipmaps_;
  /// Claimed at the first allocation, so that a replay can reserve recorded addresses before that.
  std::optional<AddressClaim> heap_;
  SlotAllocator heap_blocks_;
  uint64_t used_ = 0;
};

}  // namespace lockstep::engine::cpu::libcuda
