// The hooks of calls that destroy or configure contexts, and that make textures, surfaces and tensor maps.

#include "capture/interposer/hooks/hooks.h"

namespace lockstep::capture::hooks {
namespace {

/// A release destroys the context only if it is the last.
void give_up_primary_context(Call& call, CUdevice device, bool is_reset) {
  record(call, [&](Recording& recording) {
    Context* context = recording.contexts.find_primary(device);
    if (context == nullptr) return;
    recording.goldens.sweep_rest(call.symbol());
    recording.outbox.drain();
    if (call.succeeds() && (is_reset || !recording.contexts.is_primary_active(device)))
      recording.destroy(*context);
  });
}

}  // namespace

void create_object(Call& call, unsigned long long* handle, const CUDA_RESOURCE_DESC* resource,
                   const CUDA_TEXTURE_DESC* texture, const CUDA_RESOURCE_VIEW_DESC* view) {
  record(call, [&](Recording& recording) {
    if (Context* context = recording.contexts.of(call.symbol())) context->release_handles();
  });
  record_creation(call, [&](Recording& recording, Context& context) {
    recording.mappings.attach(context);
    // Both kinds of linear memory start with their address.
    if (resource->resType >= CU_RESOURCE_TYPE_LINEAR)
      recording.pinned.expose(call.symbol(), resource->res.linear.devPtr);
    trace::Object object = to_object(*resource, texture, recording.resources, view);
    object.handle = *handle;
    *handle = recording.resources.add_object(object, recording.settings.tag_handles);
  });
}

/// Tags are taken off even after the recording has stopped: the program still holds them.
void query_object(Call& call, uint64_t handle) {
  call.replace_argument(1, trace::untag_handle(handle));
}

void destroy_object(Call& call, uint64_t handle) {
  call.replace_argument(0, trace::untag_handle(handle));
  record_success(call, [&](Recording& recording) { recording.resources.remove_object(handle); });
}

void encode_tensor_map(Call& call, const CUtensorMap* map, const void* address) {
  record_or_go_blind(call, [&](Recording& recording) { recording.tensor_maps.add(map, address); });
}

void cuCtxDestroy(Call& call, CUcontext handle) {
  record(call, [&](Recording& recording) {
    Context* context = recording.contexts.find(handle);
    if (context == nullptr) return;
    recording.goldens.sweep_rest(call.symbol());
    recording.outbox.drain();
    if (call.succeeds()) recording.destroy(*context);
  });
}

void cuDevicePrimaryCtxRelease(Call& call, CUdevice device) {
  give_up_primary_context(call, device, false);
}

void cuDevicePrimaryCtxReset(Call& call, CUdevice device) {
  give_up_primary_context(call, device, true);
}

void cuCtxSetLimit(Call& call, CUlimit limit, size_t value) {
  record_creation(call, [&](Recording&, Context& context) {
    if (limit == CU_LIMIT_STACK_SIZE) context.limits.stack_bytes = value;
    if (limit == CU_LIMIT_MALLOC_HEAP_SIZE) context.limits.heap_bytes = value;
  });
}

}  // namespace lockstep::capture::hooks
