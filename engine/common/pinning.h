#pragma once

#include <cstddef>
#include <memory>

namespace lockstep::engine {

/// An Engine is also this if it reads and writes some host memory faster than the rest.
class Pinning {
 public:
  virtual ~Pinning() = default;

  /// Such memory, or null if there is none to be had. It must not outlive the engine.
  virtual std::shared_ptr<void> pin(size_t size) = 0;
};

}  // namespace lockstep::engine
