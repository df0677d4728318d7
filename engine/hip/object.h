#pragma once

#include "engine/hip/resource.h"

namespace lockstep::engine::hip {

/// A texture or a surface.
///
/// A backing hides whether a surface's integers are UNORM or its floats 10:10:10:2, and a kernel that stores
/// has to know. So a surface's handle is d4r's: it points at a copy of HIP's image descriptor, an empty
/// sampler descriptor, and the recorded CUarray_format.
class Object {
 public:
  Object(const Runtime& runtime, const trace::Object& object, const Resource& resource);

  uint64_t handle() const { return extended_.get() != 0 ? extended_.get() : native_.get(); }

 private:
  Owned<Address> native_;
  Owned<Address> extended_;
};

}  // namespace lockstep::engine::hip
