#pragma once

#include <unordered_map>

#include "capture/interposer/outbox.h"

namespace lockstep::capture {

struct LiveResource {
  cuda::Memory memory;
  Context* context = nullptr;
  /// The hashes of its pages, as the trace has them so far.
  std::vector<Hash> pages;
};

/// The program's allocations, arrays, variables, pinned host memory, and texture and surface objects.
/// Each change is posted as an event.
class Resources : public cuda::MemoryLookup {
 public:
  using Map = std::map<trace::ResourceId, LiveResource>;

  explicit Resources(Outbox& outbox) : outbox_(outbox) {}

  /// Gives `resource` its id.
  LiveResource& add(Context& context, trace::Resource resource, cuda::CUarray array = nullptr);
  /// Removes the objects that view it too.
  void remove(trace::ResourceId id);
  void remove_all(const Context& context);

  std::optional<cuda::Memory> find(cuda::CUdeviceptr address) const override;
  std::optional<cuda::Memory> find(cuda::CUarray array) const override;
  LiveResource& at(trace::ResourceId id) { return live_.at(id); }
  const Map& live() const { return live_; }
  /// Those added since the last call, which no fingerprinter knows yet.
  std::set<trace::ResourceId> take_untracked() { return std::exchange(untracked_, {}); }

  /// `object` has the driver's handle. Returns the one for the program.
  uint64_t add_object(trace::Object object, bool tag);
  void remove_object(uint64_t driver_handle);

  void add_pinned(const Context* context, const void* start, uint64_t size);
  void remove_pinned(const void* start) { pinned_.erase(reinterpret_cast<uintptr_t>(start)); }
  bool is_pinned(uint64_t address) const;
  /// Whether any 4-byte aligned word of a parameter block is such an address.
  bool points_into_pinned(ByteView parameters) const;

 private:
  struct Pinned {
    uint64_t size;
    const Context* context;
  };

  Outbox& outbox_;
  Map live_;
  std::map<cuda::CUdeviceptr, trace::ResourceId> by_address_;
  std::unordered_map<cuda::CUarray, trace::ResourceId> by_array_;
  std::set<trace::ResourceId> untracked_;
  trace::ResourceId last_id_ = 0;

  /// By the driver's handle.
  std::map<uint64_t, trace::Object> objects_;
  std::set<std::pair<trace::ResourceId, uint64_t>> objects_by_resource_;
  uint64_t last_object_ = 0;

  std::map<uint64_t, Pinned> pinned_;
};

}  // namespace lockstep::capture
