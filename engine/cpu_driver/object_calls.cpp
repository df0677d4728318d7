// Arrays, texture and surface objects, and tensor maps.

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

template <class Descriptor>
CUresult create_array(CUarray* array, const Descriptor* descriptor) {
  return in_context([&](State& state, CUcontext context) {
    require(array != nullptr);
    *array = state.memory.create_array(context, to_shape(required(descriptor)));
  });
}

void require_aligned(const CUDA_RESOURCE_DESC& resource) {
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    require(resource.res.linear.devPtr % DeviceMemory::alignment == 0);
  } else if (resource.resType == CU_RESOURCE_TYPE_PITCH2D) {
    require(resource.res.pitch2D.devPtr % DeviceMemory::alignment == 0 &&
            resource.res.pitch2D.pitchInBytes % texture_pitch_alignment == 0);
  }
}

CUresult destroy_object(uint64_t handle, bool is_texture) {
  return in_context([&](State& state, CUcontext) {
    if (handle == 0) return;
    state.resources.object(handle, is_texture);
    state.resources.destroy_object(handle);
  });
}

}  // namespace

LOCKSTEP_EXPORT cuArrayCreate_v2(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* descriptor) {
  return create_array(array, descriptor);
}

LOCKSTEP_EXPORT cuArray3DCreate_v2(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* descriptor) {
  return create_array(array, descriptor);
}

LOCKSTEP_EXPORT cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR* descriptor, CUarray array) {
  return in_context([&](State& state, CUcontext) {
    required(descriptor) = to_descriptor(state.memory.find(array)->shape);
  });
}

LOCKSTEP_EXPORT cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR* descriptor, CUarray array) {
  return in_context([&](State& state, CUcontext) {
    const CUDA_ARRAY3D_DESCRIPTOR full = to_descriptor(state.memory.find(array)->shape);
    require(full.Depth == 0);
    required(descriptor) = {full.Width, full.Height, full.Format, full.NumChannels};
  });
}

LOCKSTEP_EXPORT cuArrayDestroy(CUarray array) {
  return in_context([&](State& state, CUcontext) { state.memory.destroy_array(array); });
}

LOCKSTEP_EXPORT cuMipmappedArrayCreate(CUmipmappedArray* mipmap, const CUDA_ARRAY3D_DESCRIPTOR* descriptor,
                                       unsigned levels) {
  return in_context([&](State& state, CUcontext context) {
    require(mipmap != nullptr);
    const trace::ArrayShape shape = to_shape(required(descriptor));
    *mipmap = state.memory.create_mipmap(context, shape, level_count(shape, levels));
  });
}

LOCKSTEP_EXPORT cuMipmappedArrayGetLevel(CUarray* array, CUmipmappedArray mipmap, unsigned level) {
  return in_context([&](State& state, CUcontext) { required(array) = state.memory.level_of(mipmap, level); });
}

LOCKSTEP_EXPORT cuMipmappedArrayDestroy(CUmipmappedArray mipmap) {
  return in_context([&](State& state, CUcontext) { state.memory.destroy_mipmap(mipmap); });
}

// No kernel of this architecture can use a tensor map, so it holds only what Lockstep knows of NVIDIA's.

LOCKSTEP_EXPORT cuTensorMapReplaceAddress(CUtensorMap* map, void* address) {
  return in_context([&](State&, CUcontext) {
    require(address != nullptr && reinterpret_cast<uintptr_t>(address) % 16 == 0);
    required(map).opaque[0] = reinterpret_cast<uintptr_t>(address);
  });
}

LOCKSTEP_EXPORT cuTensorMapEncodeTiled(CUtensorMap* map, unsigned, uint32_t, void* address, const uint64_t*,
                                       const uint64_t*, const uint32_t*, const uint32_t*, unsigned, unsigned,
                                       unsigned, unsigned) {
  give(map, CUtensorMap());
  return cuTensorMapReplaceAddress(map, address);
}

LOCKSTEP_EXPORT cuTexObjectCreate(CUtexObject* handle, const CUDA_RESOURCE_DESC* resource,
                                  const CUDA_TEXTURE_DESC* texture, const CUDA_RESOURCE_VIEW_DESC* view) {
  return in_context([&](State& state, CUcontext context) {
    require(handle != nullptr);
    Object object{context, required(resource), required(texture)};
    require_aligned(object.resource);
    if (view != nullptr) object.view = *view;
    *handle = state.resources.create_object(object, state.memory);
  });
}

LOCKSTEP_EXPORT cuSurfObjectCreate(CUsurfObject* handle, const CUDA_RESOURCE_DESC* resource) {
  return in_context([&](State& state, CUcontext context) {
    require(handle != nullptr);
    *handle = state.resources.create_object({context, required(resource)}, state.memory);
  });
}

LOCKSTEP_EXPORT cuTexObjectDestroy(CUtexObject handle) {
  return destroy_object(handle, true);
}

LOCKSTEP_EXPORT cuSurfObjectDestroy(CUsurfObject handle) {
  return destroy_object(handle, false);
}

LOCKSTEP_EXPORT cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUtexObject handle) {
  return in_context(
      [&](State& state, CUcontext) { required(resource) = state.resources.object(handle, true).resource; });
}

LOCKSTEP_EXPORT cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUsurfObject handle) {
  return in_context(
      [&](State& state, CUcontext) { required(resource) = state.resources.object(handle, false).resource; });
}

LOCKSTEP_EXPORT cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC* texture, CUtexObject handle) {
  return in_context(
      [&](State& state, CUcontext) { required(texture) = *state.resources.object(handle, true).texture; });
}

LOCKSTEP_EXPORT cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC* view, CUtexObject handle) {
  return in_context([&](State& state, CUcontext) {
    const Object& object = state.resources.object(handle, true);
    require(object.view.has_value());
    required(view) = *object.view;
  });
}

}  // namespace lockstep::engine::cpu::libcuda
