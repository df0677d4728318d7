#pragma once

#include <map>

#include "engine/engine.h"

namespace lockstep::engine::cpu::libcuda {

/// The engine never touches host memory. Pinned, registered, managed and external memory has a mirror
/// instead: a resource of the engine that is copied from the host before each operation, and back after it.
class Mirrors {
 public:
  /// Each launch pays for every mirror, so larger host ranges are for copies only.
  static constexpr uint64_t largest = uint64_t{4} << 20;

  explicit Mirrors(Engine& engine) : engine_(engine) {}

  /// The resource keeps its contents until the next operation.
  void add(trace::ResourceId id, uint64_t host_address, uint64_t size);
  void remove(trace::ResourceId id) { mirrors_.erase(id); }

  /// These take the id of a resource, which need not be a mirror, or `all`.
  static constexpr trace::ResourceId all = UINT32_MAX;
  void from_host(trace::ResourceId wanted);
  /// Writes only the bytes that the device changed: other threads may be writing the rest.
  void to_host(trace::ResourceId wanted);

 private:
  struct Mirror {
    uint8_t* host = nullptr;
    Bytes held;  ///< What the engine's resource holds.
  };

  Engine& engine_;
  std::map<trace::ResourceId, Mirror> mirrors_;
};

}  // namespace lockstep::engine::cpu::libcuda
