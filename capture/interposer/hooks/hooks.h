#pragma once

#include "capture/interposer/process.h"

/// The functions behind the modelled calls. Unless it is shared, a hook has its call's name and parameters.
/// It need not forward the call, and must not throw: record() catches what the recording throws.
namespace lockstep::capture::hooks {

using namespace cuda;

#include "capture/hooks.inc"

// The hooks that several calls share. The table says which of a call's arguments they get.
void load_module(Call& call, const CUmodule* module, const void* image, const JitOptions& jit = {});
void unload(Call& call, void* code);
void expose_variable(Call& call, void* code, const char* name);
void pin(Call& call, void* const* start, size_t size);
void unpin(Call& call, const void* start);
void free_buffer(Call& call, CUdeviceptr address, std::optional<CUstream> stream = {});
void create_object(Call& call, unsigned long long* handle, const CUDA_RESOURCE_DESC* resource,
                   const CUDA_TEXTURE_DESC* texture = nullptr, const CUDA_RESOURCE_VIEW_DESC* view = nullptr);
void query_object(Call& call, uint64_t handle);
void destroy_object(Call& call, uint64_t handle);
void encode_tensor_map(Call& call, const CUtensorMap* map, const void* address);
void begin_capture(Call& call);
void queue_host_function(const Call& call);
void instantiate(Call& call, const CUgraphExec* handle, CUgraph graph, uint64_t flags = 0);
void update_graph(Call& call, CUgraphExec handle, CUgraph newer);
void hand_out_wrapper(Call& call, const char* name, void** function, int version, uint64_t flags);

/// The hook of every other call.
void unmodelled(Call& call);

/// The interposer's function that the program gets for a call, whether the table knows the call or not.
void* wrapper_for(CallId id);

/// Returns whether `stream` is being captured, in which case the allocation is dealt with.
bool allocate_in_graph(Call& call, CUdeviceptr* address, size_t size, CUstream stream);
/// Returns whether `address`, the call's first argument, is a graph's or `stream` is being captured, in which
/// case the call is dealt with.
bool free_in_graph(Call& call, CUdeviceptr address, std::optional<CUstream> stream);

/// Forwards the call and, if it succeeds, runs `work(recording)`. What that cannot record is a blind spot.
template <class Work>
void record_or_go_blind(Call& call, const Work& work) {
  record_success(call, [&](Recording& recording) {
    recording.outbox.or_go_blind(call.symbol(), "", [&] { work(recording); });
  });
}

/// As record_or_go_blind(), for a call that creates something. Runs `work(recording, context)` with the
/// context of `stream` current.
template <class Work>
void record_creation(Call& call, const Work& work, CUstream stream = nullptr) {
  record_or_go_blind(call, [&](Recording& recording) {
    Context* context = recording.contexts.of(call.symbol(), stream);
    if (context == nullptr) fail("it ran with no current context");
    const ContextScope scope(*context);
    work(recording, *context);
  });
}

}  // namespace lockstep::capture::hooks
