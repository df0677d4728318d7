// Arrays, texture and surface objects, and tensor maps.

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

void require_aligned(const CUDA_RESOURCE_DESC& resource) {
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    require(resource.res.linear.devPtr % DeviceMemory::alignment == 0);
  } else if (resource.resType == CU_RESOURCE_TYPE_PITCH2D) {
    require(resource.res.pitch2D.devPtr % DeviceMemory::alignment == 0 &&
            resource.res.pitch2D.pitchInBytes % texture_pitch_alignment == 0);
  }
}

void destroy_object(State& state, uint64_t handle, bool is_texture) {
  if (handle == 0) return;
  state.resources.object(handle, is_texture);
  state.resources.destroy_object(handle);
}

}  // namespace

void cuArrayCreate(State& state, CUcontext context, CUarray* array, const CUDA_ARRAY_DESCRIPTOR* descriptor) {
  require(array != nullptr);
  *array = state.memory.create_array(context, to_shape(required(descriptor)));
}

void cuArray3DCreate(State& state, CUcontext context, CUarray* array,
                     const CUDA_ARRAY3D_DESCRIPTOR* descriptor) {
  require(array != nullptr);
  *array = state.memory.create_array(context, to_shape(required(descriptor)));
}

void cuArray3DGetDescriptor(State& state, CUcontext, CUDA_ARRAY3D_DESCRIPTOR* descriptor, CUarray array) {
  required(descriptor) = to_descriptor(state.memory.find(array)->shape);
}

void cuArrayGetDescriptor(State& state, CUcontext, CUDA_ARRAY_DESCRIPTOR* descriptor, CUarray array) {
  const CUDA_ARRAY3D_DESCRIPTOR full = to_descriptor(state.memory.find(array)->shape);
  require(full.Depth == 0);
  required(descriptor) = {full.Width, full.Height, full.Format, full.NumChannels};
}

void cuArrayDestroy(State& state, CUcontext, CUarray array) {
  state.memory.destroy_array(array);
}

void cuMipmappedArrayCreate(State& state, CUcontext context, CUmipmappedArray* mipmap,
                            const CUDA_ARRAY3D_DESCRIPTOR* descriptor, unsigned levels) {
  require(mipmap != nullptr);
  const trace::ArrayShape shape = to_shape(required(descriptor));
  *mipmap = state.memory.create_mipmap(context, shape, level_count(shape, levels));
}

void cuMipmappedArrayGetLevel(State& state, CUcontext, CUarray* array, CUmipmappedArray mipmap,
                              unsigned level) {
  required(array) = state.memory.level_of(mipmap, level);
}

void cuMipmappedArrayDestroy(State& state, CUcontext, CUmipmappedArray mipmap) {
  state.memory.destroy_mipmap(mipmap);
}

// No kernel of this architecture can use a tensor map, so it holds only what Lockstep knows of NVIDIA's.

void cuTensorMapReplaceAddress(State&, CUcontext, CUtensorMap* map, void* address) {
  require(address != nullptr && reinterpret_cast<uintptr_t>(address) % 16 == 0);
  required(map).opaque[0] = reinterpret_cast<uintptr_t>(address);
}

void cuTensorMapEncodeTiled(State& state, CUcontext context, CUtensorMap* map, unsigned, uint32_t,
                            void* address, const uint64_t*, const uint64_t*, const uint32_t*, const uint32_t*,
                            unsigned, unsigned, unsigned, unsigned) {
  give(map, CUtensorMap());
  cuTensorMapReplaceAddress(state, context, map, address);
}

void cuTexObjectCreate(State& state, CUcontext context, CUtexObject* handle,
                       const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* texture,
                       const CUDA_RESOURCE_VIEW_DESC* view) {
  require(handle != nullptr);
  Object object{context, required(resource), required(texture)};
  require_aligned(object.resource);
  if (view != nullptr) object.view = *view;
  *handle = state.resources.create_object(object, state.memory);
}

void cuSurfObjectCreate(State& state, CUcontext context, CUsurfObject* handle,
                        const CUDA_RESOURCE_DESC* resource) {
  require(handle != nullptr);
  *handle = state.resources.create_object({context, required(resource)}, state.memory);
}

void cuTexObjectDestroy(State& state, CUcontext, CUtexObject handle) {
  destroy_object(state, handle, true);
}

void cuSurfObjectDestroy(State& state, CUcontext, CUsurfObject handle) {
  destroy_object(state, handle, false);
}

void cuTexObjectGetResourceDesc(State& state, CUcontext, CUDA_RESOURCE_DESC* resource, CUtexObject handle) {
  required(resource) = state.resources.object(handle, true).resource;
}

void cuSurfObjectGetResourceDesc(State& state, CUcontext, CUDA_RESOURCE_DESC* resource, CUsurfObject handle) {
  required(resource) = state.resources.object(handle, false).resource;
}

void cuTexObjectGetTextureDesc(State& state, CUcontext, CUDA_TEXTURE_DESC* texture, CUtexObject handle) {
  required(texture) = *state.resources.object(handle, true).texture;
}

void cuTexObjectGetResourceViewDesc(State& state, CUcontext, CUDA_RESOURCE_VIEW_DESC* view,
                                    CUtexObject handle) {
  const Object& object = state.resources.object(handle, true);
  require(object.view.has_value());
  required(view) = *object.view;
}

}  // namespace lockstep::engine::cpu::libcuda
