#pragma once

#include <unordered_map>

#include "capture/interposer/hooks/coverage.h"
#include "capture/interposer/outbox.h"

namespace lockstep::capture {

struct LiveResource {
  cuda::Memory memory;
  Context* context = nullptr;
  /// The hashes of its pages, as the trace has them so far.
  std::vector<Hash> pages;
  trace::MemoryKind kind = trace::MemoryKind::device;
  uint32_t allocation = 0;

  /// Whether the host or another API can write to it, and read it, with no call that would show.
  bool is_exposed() const { return kind != trace::MemoryKind::device; }
};

/// The program's allocations, arrays, variables, and texture and surface objects. Each change is posted as
/// an event.
class Resources : public cuda::MemoryLookup {
 public:
  using Map = std::map<trace::ResourceId, LiveResource>;

  explicit Resources(Outbox& outbox) : outbox_(outbox) {}

  /// Gives `resource` its id. Throws Unsupported if its addresses are another's.
  LiveResource& add(Context& context, trace::Resource resource, cuda::CUarray array = nullptr);
  /// Removes the resource with its textures and surfaces.
  void remove(trace::ResourceId id);
  /// Removes the context's resources. Its mappings must have been parked first.
  void remove_all(const Context& context);

  /// Removes a mapping. An allocation's last mapping is parked: it stays in the trace, out of the program's
  /// reach, so that a later mapping inherits the contents.
  void park(trace::ResourceId id);
  /// The allocation will never be mapped again.
  void drop_parked(uint32_t allocation);
  bool has_mappings() const { return !by_allocation_.empty(); }

  std::optional<cuda::Memory> find(cuda::CUdeviceptr address) const override;
  std::optional<cuda::Memory> find(cuda::CUarray array) const override;
  std::optional<cuda::Memory> find_mipmap(cuda::CUmipmappedArray mipmap) const override;
  LiveResource& at(trace::ResourceId id) { return live_.at(id); }
  const Map& live() const { return live_; }
  const std::set<trace::ResourceId>& exposed() const { return exposed_; }
  /// The mappings of its allocation, or else only itself.
  ResourceIds aliases_of(trace::ResourceId id) const;
  /// The resources that start in this range.
  ResourceIds within(cuda::CUdeviceptr address, uint64_t size) const;
  /// The resources added since the last call, which no fingerprinter knows yet.
  std::set<trace::ResourceId> take_untracked(bool exposed = false) {
    return std::exchange(untracked_[exposed ? 1 : 0], {});
  }

  /// `object` has the driver's handle. Returns the one for the program.
  uint64_t add_object(trace::Object object, bool tag);
  /// By the program's handle, with or without its tag.
  void remove_object(uint64_t handle);
  /// By the program's handle, so those with tags come last.
  const std::map<uint64_t, trace::Object>& objects() const { return objects_; }
  /// The highest handle that was ever tagged, without its tag.
  uint32_t highest_handle() const { return highest_handle_; }

  /// Removing a resource that is not covered is a blind spot: nothing can tell any more if it was written.
  Coverage coverage;

 private:
  /// Posts the resource as it is, but for its id.
  trace::ResourceId post(trace::Resource resource);
  /// Forgets a resource, and posts nothing but the end of its objects.
  LiveResource take_out(trace::ResourceId id);
  /// Moves aside what is parked in these addresses, and throws if anything else is there.
  void make_room(uint64_t address, uint64_t size);

  Outbox& outbox_;
  Map live_;
  std::map<cuda::CUdeviceptr, trace::ResourceId> by_address_;
  std::unordered_map<cuda::CUarray, trace::ResourceId> by_array_;
  std::multimap<uint32_t, trace::ResourceId> by_allocation_;
  std::set<trace::ResourceId> exposed_;
  std::array<std::set<trace::ResourceId>, 2> untracked_;
  trace::ResourceId last_id_ = 0;

  /// By allocation.
  std::map<uint32_t, LiveResource> parked_;
  /// Where parked memory goes when its addresses are used again: no driver hands out any so high.
  uint64_t next_spare_address_ = uint64_t{1} << 59;

  /// By the program's handle.
  std::map<uint64_t, trace::Object> objects_;
  std::set<std::pair<trace::ResourceId, uint64_t>> objects_by_resource_;
  uint64_t last_object_ = 0;
  uint32_t highest_handle_ = 0;
};

}  // namespace lockstep::capture
