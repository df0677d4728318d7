// Primary and created contexts.

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

void require_known(const State& state, CUcontext context) {
  const Context& known = state.contexts.at(context, CUDA_ERROR_INVALID_CONTEXT);
  require(known.is_primary || known.active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

Context& primary(const State& state, CUdevice device) {
  return state.contexts.at(state.primaries[device]);
}

size_t& limit_of(Context& context, CUlimit limit) {
  require(context.limits.contains(limit), CUDA_ERROR_UNSUPPORTED_LIMIT);
  return context.limits.at(limit);
}

/// Runs `call` with `context` current; null leaves the current one.
template <class Call>
CUresult with_current(CUcontext context, const Call& call) {
  if (context == nullptr) return call();
  context_stack().push_back(context);
  const CUresult result = call();
  context_stack().pop_back();
  return result;
}

}  // namespace

LOCKSTEP_EXPORT cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return for_device(device, [&](State& state) {
    required(context) = state.primaries[device];
    primary(state, device).active = true;
    ++primary(state, device).users;
  });
}

LOCKSTEP_EXPORT cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return for_device(device, [&](State& state) {
    require(primary(state, device).users != 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--primary(state, device).users == 0) state.clear(state.primaries[device]);
  });
}
LOCKSTEP_EXPORT_ALIAS(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2);

/// The context stays retained, but must be retained once more before it is used.
LOCKSTEP_EXPORT cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return for_device(device, [&](State& state) { state.clear(state.primaries[device]); });
}
LOCKSTEP_EXPORT_ALIAS(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2);

LOCKSTEP_EXPORT cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
  return for_device(device, [&](State& state) { primary(state, device).flags = flags; });
}

LOCKSTEP_EXPORT cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return for_device(device, [&](State& state) {
    required(flags) = primary(state, device).flags;
    required(active) = primary(state, device).active ? 1 : 0;
  });
}

LOCKSTEP_EXPORT cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
  return for_device(device, [&](State& state) {
    require(context != nullptr);
    *context = context_stack().emplace_back(state.contexts.add({.flags = flags, .device = device}));
  });
}

LOCKSTEP_EXPORT cuCtxCreate_v3(CUcontext* context, void* /*affinities*/, int count, unsigned flags,
                               CUdevice device) {
  return count == 0 ? cuCtxCreate_v2(context, flags, device) : CUDA_ERROR_NOT_SUPPORTED;
}

/// Its parameters divide a GPU among contexts, which changes no result.
LOCKSTEP_EXPORT cuCtxCreate_v4(CUcontext* context, void* /*parameters*/, unsigned flags, CUdevice device) {
  return cuCtxCreate_v2(context, flags, device);
}

LOCKSTEP_EXPORT cuCtxDestroy_v2(CUcontext context) {
  return in_driver([&](State& state) {
    require(context != nullptr);
    require(!state.contexts.at(context, CUDA_ERROR_INVALID_CONTEXT).is_primary, CUDA_ERROR_INVALID_CONTEXT);
    require_known(state, context);
    state.clear(context);
    if (!context_stack().empty() && context_stack().back() == context) context_stack().pop_back();
  });
}
LOCKSTEP_EXPORT_ALIAS(cuCtxDestroy, cuCtxDestroy_v2);

LOCKSTEP_EXPORT cuCtxGetCurrent(CUcontext* context) {
  return in_driver(
      [&](State&) { required(context) = context_stack().empty() ? nullptr : context_stack().back(); });
}

LOCKSTEP_EXPORT cuCtxSetCurrent(CUcontext context) {
  return in_driver([&](State& state) {
    if (context != nullptr) require_known(state, context);
    if (!context_stack().empty()) context_stack().pop_back();
    if (context != nullptr) context_stack().push_back(context);
  });
}

LOCKSTEP_EXPORT cuCtxPushCurrent_v2(CUcontext context) {
  return in_driver([&](State& state) {
    require_known(state, context);
    context_stack().push_back(context);
  });
}

LOCKSTEP_EXPORT cuCtxPopCurrent_v2(CUcontext* context) {
  return in_driver([&](State&) {
    require(!context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT);
    give(context, context_stack().back());
    context_stack().pop_back();
  });
}

LOCKSTEP_EXPORT cuCtxGetDevice(CUdevice* device) {
  return in_driver([&](State& state) {
    require_known(state, state.context_of(nullptr));
    required(device) = state.contexts.at(state.context_of(nullptr)).device;
  });
}

LOCKSTEP_EXPORT cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  return with_current(context, [&] { return cuCtxGetDevice(device); });
}

LOCKSTEP_EXPORT cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return in_context([&](State& state, CUcontext context) {
    require_known(state, peer);
    require(flags == 0 && peer != context);
  });
}

LOCKSTEP_EXPORT cuCtxSynchronize() {
  return in_context([](State& state, CUcontext) { state.graphs.require_harmless(nullptr, true); });
}

LOCKSTEP_EXPORT cuCtxSynchronize_v2(CUcontext context) {
  return with_current(context, cuCtxSynchronize);
}

LOCKSTEP_EXPORT cuCtxGetLimit(size_t* value, CUlimit limit) {
  return in_context([&](State& state, CUcontext context) {
    required(value) = limit_of(state.contexts.at(context), limit);
  });
}

LOCKSTEP_EXPORT cuCtxSetLimit(CUlimit limit, size_t value) {
  return in_context(
      [&](State& state, CUcontext context) { limit_of(state.contexts.at(context), limit) = value; });
}

}  // namespace lockstep::engine::cpu::libcuda
