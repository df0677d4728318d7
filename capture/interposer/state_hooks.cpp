// The hooks of calls that create or destroy contexts, memory, textures and surfaces.

#include "capture/interposer/hooks.h"

namespace lockstep::capture::hooks {
namespace {

/// Runs `work(recording, context)` after a call that created something. What it cannot record is a blind
/// spot.
template <class Work>
void record_creation(Call& call, const Work& work) {
  record_success(call, [&](Recording& recording) {
    try {
      Context* context = recording.contexts.of(call.symbol());
      if (context == nullptr) fail("it ran with no current context");
      work(recording, *context);
    } catch (const Error& error) {
      if (fault_in(error)) throw;
      recording.outbox.blind_spot(call.symbol(), error.what());
    }
  });
}

void add_zeroed(Recording& recording, Context& context, const trace::Resource& resource,
                CUarray array = nullptr) {
  if (resource.size == 0) return;
  const Memory& memory = recording.resources.add(context, resource, array).memory;
  if (!recording.outbox.is_blind()) context.zero(memory);
}

template <class Descriptor>
void create_array(Call& call, CUarray* array, const Descriptor* descriptor) {
  record_creation(call, [&](Recording& recording, Context& context) {
    const trace::ArrayShape shape = to_shape(*descriptor);
    add_zeroed(recording, context,
               {.kind = trace::ResourceKind::array, .size = shape.bytes(), .shape = shape}, *array);
  });
}

template <class Handle>
void free_memory(Call& call, Handle handle) {
  record_success(call, [&](Recording& recording) {
    if (const std::optional<Memory> memory = recording.resources.find(handle))
      recording.resources.remove(memory->id);
  });
}

void pin(Call& call, void* const* start, size_t size) {
  record_success(call, [&](Recording& recording) {
    recording.resources.add_pinned(recording.contexts.of(call.symbol()), *start, size);
  });
}

void unpin(Call& call, const void* start) {
  record_success(call, [&](Recording& recording) { recording.resources.remove_pinned(start); });
}

void create_object(Call& call, unsigned long long* handle, const CUDA_RESOURCE_DESC* resource,
                   const CUDA_TEXTURE_DESC* texture, const CUDA_RESOURCE_VIEW_DESC* view) {
  record_creation(call, [&](Recording& recording, Context&) {
    if (view != nullptr) fail<Unsupported>("resource views are not modelled");
    trace::Object object = to_object(*resource, texture, recording.resources);
    object.handle = *handle;
    *handle = recording.resources.add_object(object, recording.settings.tag_handles);
  });
}

/// Tags are taken off even after the recording has stopped: the program still holds them.
void untag(Call& call, size_t argument, uint64_t handle) {
  call.replace_argument(argument, trace::untag_handle(handle));
}

void destroy_object(Call& call, uint64_t handle) {
  untag(call, 0, handle);
  record_success(
      call, [&](Recording& recording) { recording.resources.remove_object(trace::untag_handle(handle)); });
}

void destroy_context(Call& call, CUcontext handle) {
  record(call, [&](Recording& recording) {
    Context* context = recording.contexts.find(handle);
    if (context == nullptr) return;
    recording.outbox.drain();
    if (call.succeeds()) recording.destroy(*context);
  });
}

/// A release destroys the context only if it is the last.
void give_up_primary_context(Call& call, CUdevice device, bool is_reset) {
  record(call, [&](Recording& recording) {
    Context* context = recording.contexts.find_primary(device);
    if (context == nullptr) return;
    if (!recording.steps.is_capturing() || is_reset) recording.outbox.drain();
    if (call.succeeds() && (is_reset || !recording.contexts.is_primary_active(device)))
      recording.destroy(*context);
  });
}

}  // namespace

// clang-format off
void cuCtxDestroy_v1(Call& call, CUcontext context) { destroy_context(call, context); }
void cuCtxDestroy(Call& call, CUcontext context) { destroy_context(call, context); }
void cuDevicePrimaryCtxRelease_v1(Call& call, CUdevice device) { give_up_primary_context(call, device, false); }
void cuDevicePrimaryCtxRelease(Call& call, CUdevice device) { give_up_primary_context(call, device, false); }
void cuDevicePrimaryCtxReset_v1(Call& call, CUdevice device) { give_up_primary_context(call, device, true); }
void cuDevicePrimaryCtxReset(Call& call, CUdevice device) { give_up_primary_context(call, device, true); }

void cuMemFree(Call& call, CUdeviceptr address) { free_memory(call, address); }
void cuMemFreeAsync(Call& call, CUdeviceptr address, CUstream) { free_memory(call, address); }
void cuArrayCreate(Call& call, CUarray* array, const CUDA_ARRAY_DESCRIPTOR* shape) { create_array(call, array, shape); }
void cuArray3DCreate(Call& call, CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) { create_array(call, array, shape); }
void cuArrayDestroy(Call& call, CUarray array) { free_memory(call, array); }

void cuMemAllocHost(Call& call, void** start, size_t size) { pin(call, start, size); }
void cuMemHostAlloc(Call& call, void** start, size_t size, unsigned) { pin(call, start, size); }
void cuMemHostRegister(Call& call, void* start, size_t size, unsigned) { pin(call, &start, size); }
void cuMemFreeHost(Call& call, void* start) { unpin(call, start); }
void cuMemHostUnregister(Call& call, void* start) { unpin(call, start); }

void cuTexObjectDestroy(Call& call, CUtexObject handle) { destroy_object(call, handle); }
void cuSurfObjectDestroy(Call& call, CUsurfObject handle) { destroy_object(call, handle); }
void cuTexObjectGetResourceDesc(Call& call, CUDA_RESOURCE_DESC*, CUtexObject handle) { untag(call, 1, handle); }
void cuTexObjectGetTextureDesc(Call& call, CUDA_TEXTURE_DESC*, CUtexObject handle) { untag(call, 1, handle); }
void cuTexObjectGetResourceViewDesc(Call& call, CUDA_RESOURCE_VIEW_DESC*, CUtexObject handle) { untag(call, 1, handle); }
void cuSurfObjectGetResourceDesc(Call& call, CUDA_RESOURCE_DESC*, CUsurfObject handle) { untag(call, 1, handle); }
// clang-format on

/// A trace has no place for limits, so a kernel that needs a higher one would be blamed without a word.
void cuCtxSetLimit(Call& call, CUlimit limit, size_t value) {
  if (limit != CU_LIMIT_STACK_SIZE && limit != CU_LIMIT_MALLOC_HEAP_SIZE) return;
  record_success(call, [&](Recording& recording) {
    recording.outbox.warn(fmt::format(
        "{}: a {} of {} bytes is not recorded; kernels that need it will differ or fault in replay",
        call.symbol(), limit == CU_LIMIT_STACK_SIZE ? "stack" : "heap", value));
  });
}

void cuMemAlloc(Call& call, CUdeviceptr* address, size_t size) {
  record_creation(call, [&](Recording& recording, Context& context) {
    add_zeroed(recording, context, {.size = size, .address = *address});
  });
}

void cuMemAllocPitch(Call& call, CUdeviceptr* address, size_t* pitch, size_t, size_t height, unsigned) {
  record_creation(call, [&](Recording& recording, Context& context) {
    add_zeroed(recording, context, {.size = *pitch * height, .address = *address, .pitch = *pitch});
  });
}

void cuTexObjectCreate(Call& call, CUtexObject* handle, const CUDA_RESOURCE_DESC* resource,
                       const CUDA_TEXTURE_DESC* texture, const CUDA_RESOURCE_VIEW_DESC* view) {
  create_object(call, handle, resource, texture, view);
}

void cuSurfObjectCreate(Call& call, CUsurfObject* handle, const CUDA_RESOURCE_DESC* resource) {
  create_object(call, handle, resource, nullptr, nullptr);
}

}  // namespace lockstep::capture::hooks
