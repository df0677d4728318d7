#pragma once

#include "capture/interposer/memory/resources.h"

namespace lockstep::capture {

/// The program's pinned and registered host memory. Most of it only ever holds one end of a copy, so a range
/// becomes a resource only once a kernel may reach it.
///
/// As a MemoryLookup it is what copies and fills see: to them pinned memory is the host, resource or not.
class Pinned : public cuda::MemoryLookup {
 public:
  Pinned(Outbox& outbox, Resources& resources) : outbox_(outbox), resources_(resources) {}

  void add(Context& context, const void* start, uint64_t size);
  void remove(const void* start);
  /// Leaves the resources to Resources::remove_all().
  void remove_all(const Context& context);

  bool holds(uint64_t address) const { return start_of(address) != 0; }
  /// Makes a resource of the range that holds `address`, if any does. A failure is a blind spot of `call`.
  void expose(const char* call, uint64_t address);
  /// Calls expose() for each word, at a multiple of four bytes, that points into a range.
  void expose_targets(const char* call, ByteView words);

  std::optional<cuda::Memory> find(cuda::CUdeviceptr address) const override {
    return holds(address) ? std::nullopt : resources_.find(address);
  }
  std::optional<cuda::Memory> find(cuda::CUarray array) const override { return resources_.find(array); }

 private:
  struct Range {
    uint64_t size = 0;
    Context* context = nullptr;
    trace::ResourceId resource = 0;
  };

  /// The start of the range that holds `address`, or 0.
  uint64_t start_of(uint64_t address) const;

  Outbox& outbox_;
  Resources& resources_;
  std::map<uint64_t, Range> ranges_;
};

}  // namespace lockstep::capture
