#include "engine/driver/objects.h"

namespace lockstep::engine::driver {

uint64_t Objects::create(const trace::Object& object, const cuda::Memory& memory) {
  Object real = make(object, memory);
  // The second is made while the first lives, so its handle differs.
  if (relocate_ && real.get() == trace::untag_handle(object.handle)) real = make(object, memory);
  const uint64_t handle = handle_for(real.get(), object.handle);
  objects_.emplace(handle, std::move(real));
  return handle;
}

void Objects::destroy(uint64_t handle) {
  if (objects_.erase(handle) == 0) fail("no texture or surface has handle {:#x}", handle);
}

Objects::Object Objects::make(const trace::Object& object, const cuda::Memory& memory) const {
  cuda::CUDA_RESOURCE_DESC resource = cuda::to_descriptor(memory, object.view);
  if (object.mipmapped) {
    resource.resType = cuda::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    resource.res.mipmap = {memory.mipmap};
  }
  if (!object.sampler) return LOCKSTEP_CU_OWNED(driver_, cuSurfObjectDestroy, cuSurfObjectCreate, &resource);
  const cuda::CUDA_TEXTURE_DESC texture = cuda::to_descriptor(*object.sampler);
  const cuda::CUDA_RESOURCE_VIEW_DESC view =
      cuda::to_descriptor(object.array_view.value_or(trace::ArrayView()));
  return LOCKSTEP_CU_OWNED(driver_, cuTexObjectDestroy, cuTexObjectCreate, &resource, &texture,
                           object.array_view ? &view : nullptr);
}

uint64_t Objects::handle_for(uint64_t real, uint64_t wish) {
  // ZLUDA's handles are pointers, with no room for a tag.
  if (real > UINT32_MAX) return real;
  if (trace::is_tagged(wish)) return trace::tag_handle(real, wish >> 32);
  return relocate_ ? trace::tag_handle(real, ++serial_) : real;
}

}  // namespace lockstep::engine::driver
