#pragma once

#include "include/lockstep/native_engine.h"
#include "replay/native/engine.h"

namespace lockstep::replay {

/// What lockstep_place::name is for a resource.
uint64_t name_for_library(const trace::Resource& resource);

/// A copy of some of the trace's memory that a native engine has asked for, between two guard bands.
class Staging {
 public:
  /// The arguments are those of lockstep_run::map(). `own_id` is free for a buffer on the engine. Throws
  /// Unsupported if they name nothing.
  Staging(uint64_t name, uint64_t size, uint32_t flags, trace::ResourceId own_id, const Replica& replica);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  const lockstep_memory& view() const { return view_; }
  bool is_output() const { return (flags_ & LOCKSTEP_OUTPUT) != 0; }
  bool overlaps(const Staging& other) const;

  /// Fetches the copy from the device, if it is there, and frees it. The destructor does not: after a fault
  /// every call fails.
  void take_back();
  /// Call it after take_back(). Throws engine::Fault unless the library wrote just where it should.
  void inspect() const;
  NativeEngine::Output output() const;

 private:
  void locate(uint64_t name, uint64_t size, const trace::State& state);
  void describe_texels(const image::TexelFormat& format, uint64_t width, uint64_t height, uint64_t depth,
                       uint64_t pitch);
  bool may_hold_addresses() const;

  engine::Engine& engine_;
  const Relocation& relocation_;
  uint32_t flags_;
  trace::ResourceId own_id_;
  const trace::Resource* resource_ = nullptr;
  uint64_t offset_ = 0;
  std::string format_;
  lockstep_memory view_{};
  Bytes storage_;
  MutableByteView guarded_;  ///< The aligned part of `storage_`: a guard, the data and a guard.
  Hash given_;               ///< Of the data, as the library was given it.
  std::optional<uint64_t> device_address_;
};

}  // namespace lockstep::replay
