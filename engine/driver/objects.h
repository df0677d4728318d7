#pragma once

#include <unordered_map>

#include "cuda/owned.h"
#include "cuda/transfer.h"

namespace lockstep::engine::driver {

/// Texture and surface objects, by the handles that kernels are given.
class Objects {
 public:
  Objects(const cuda::Driver& driver, bool relocate) : driver_(driver), relocate_(relocate) {}

  /// The handle is the wish's tag over the driver's handle, which is the wish itself in a run that goes as
  /// the recording did. When relocating it always has a tag, and its lower half is never the wish's.
  uint64_t create(const trace::Object& object, const cuda::Memory& memory);
  void destroy(uint64_t handle);

 private:
  using Object = cuda::Owned<cuda::CUtexObject>;

  Object make(const trace::Object& object, const cuda::Memory& memory) const;
  uint64_t handle_for(uint64_t real, uint64_t wish);

  const cuda::Driver& driver_;
  bool relocate_;
  uint64_t serial_ = 0;
  std::unordered_map<uint64_t, Object> objects_;
};

}  // namespace lockstep::engine::driver
