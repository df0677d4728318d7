#pragma once

#include <memory>

#include "capture/interposer/memory/resources.h"

namespace lockstep::capture {

/// Virtual memory management. A mapping is a resource for as long as a known context can access
/// it; all mappings of an allocation are aliases. What cannot be followed throws Unsupported.
class Mappings {
 public:
  using Handle = cuda::CUmemGenericAllocationHandle;

  Mappings(Outbox& outbox, Resources& resources) : outbox_(outbox), resources_(resources) {}

  /// The size of an imported allocation is unknown, and given as 0.
  void create(Handle handle, uint64_t size, trace::MemoryKind kind);
  void retain(Handle handle, uint64_t address);
  void release(Handle handle);
  /// Another process or API will be able to write to it.
  void share(Handle handle);

  void map(uint64_t address, uint64_t size, uint64_t offset, Handle handle);
  void unmap(uint64_t address, uint64_t size);
  void set_access(uint64_t address, uint64_t size, std::span<const cuda::CUmemAccessDesc> rights);

  /// Makes a resource of each mapping that `context` can access and that is not one yet.
  void attach(Context& context);
  /// Call before `context` is destroyed. Its mappings outlive it, and wait for another to attach().
  void detach(const Context& context);

 private:
  struct Allocation {
    uint32_t number = 0;
    uint64_t size = 0;
    trace::MemoryKind kind = trace::MemoryKind::device;
    uint64_t users = 0;  ///< Handles and mappings.
    bool is_in_trace = false;
  };

  struct Mapping {
    std::shared_ptr<Allocation> allocation;
    std::map<cuda::CUdevice, cuda::CUmemAccess_flags> rights;
    trace::ResourceId resource = 0;
  };

  struct HandleUse {
    std::shared_ptr<Allocation> allocation;
    uint64_t count = 0;
  };

  void park(uint64_t address, Mapping& mapping);
  void leave(Allocation& allocation);

  Outbox& outbox_;
  Resources& resources_;
  std::map<Handle, HandleUse> handles_;
  std::map<uint64_t, Mapping> mappings_;
  std::set<uint64_t> unattached_;
  uint32_t last_number_ = 0;
};

}  // namespace lockstep::capture
