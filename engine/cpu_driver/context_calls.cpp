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

void cuDevicePrimaryCtxRetain(State& state, CUcontext* context, CUdevice device) {
  required(context) = state.primaries[device];
  primary(state, device).active = true;
  ++primary(state, device).users;
}

void cuDevicePrimaryCtxRelease(State& state, CUdevice device) {
  require(primary(state, device).users != 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--primary(state, device).users == 0) state.clear(state.primaries[device]);
}

/// The context stays retained, but must be retained once more before it is used.
void cuDevicePrimaryCtxReset(State& state, CUdevice device) {
  state.clear(state.primaries[device]);
}

void cuDevicePrimaryCtxSetFlags(State& state, CUdevice device, unsigned flags) {
  primary(state, device).flags = flags;
}

void cuDevicePrimaryCtxGetState(State& state, CUdevice device, unsigned* flags, int* active) {
  required(flags) = primary(state, device).flags;
  required(active) = primary(state, device).active ? 1 : 0;
}

void cuCtxCreate(State& state, CUcontext* context, unsigned flags, CUdevice device) {
  require(context != nullptr);
  *context = context_stack().emplace_back(state.contexts.add({.flags = flags, .device = device}));
}

LOCKSTEP_EXPORT cuCtxCreate_v3(CUcontext* context, void* /*affinities*/, int count, unsigned flags,
                               CUdevice device) {
  return count == 0 ? own_driver().cuCtxCreate(context, flags, device) : CUDA_ERROR_NOT_SUPPORTED;
}

/// Its parameters divide a GPU among contexts, which changes no result.
LOCKSTEP_EXPORT cuCtxCreate_v4(CUcontext* context, void* /*parameters*/, unsigned flags, CUdevice device) {
  return own_driver().cuCtxCreate(context, flags, device);
}

void cuCtxDestroy(State& state, CUcontext context) {
  require(context != nullptr);
  require(!state.contexts.at(context, CUDA_ERROR_INVALID_CONTEXT).is_primary, CUDA_ERROR_INVALID_CONTEXT);
  require_known(state, context);
  state.clear(context);
  if (!context_stack().empty() && context_stack().back() == context) context_stack().pop_back();
}

void cuCtxGetCurrent(State&, CUcontext* context) {
  required(context) = context_stack().empty() ? nullptr : context_stack().back();
}

void cuCtxSetCurrent(State& state, CUcontext context) {
  if (context != nullptr) require_known(state, context);
  if (!context_stack().empty()) context_stack().pop_back();
  if (context != nullptr) context_stack().push_back(context);
}

void cuCtxPushCurrent(State& state, CUcontext context) {
  require_known(state, context);
  context_stack().push_back(context);
}

void cuCtxPopCurrent(State&, CUcontext* context) {
  require(!context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT);
  give(context, context_stack().back());
  context_stack().pop_back();
}

void cuCtxGetDevice(State& state, CUdevice* device) {
  require_known(state, state.context_of(nullptr));
  required(device) = state.contexts.at(state.context_of(nullptr)).device;
}

LOCKSTEP_EXPORT cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  return with_current(context, [&] { return own_driver().cuCtxGetDevice(device); });
}

void cuCtxEnablePeerAccess(State& state, CUcontext context, CUcontext peer, unsigned flags) {
  require_known(state, peer);
  require(flags == 0 && peer != context);
}

void cuCtxSynchronize(State& state, CUcontext) {
  state.graphs.require_harmless(nullptr, true);
}

LOCKSTEP_EXPORT cuCtxSynchronize_v2(CUcontext context) {
  return with_current(context, own_driver().cuCtxSynchronize);
}

void cuCtxGetLimit(State& state, CUcontext context, size_t* value, CUlimit limit) {
  required(value) = limit_of(state.contexts.at(context), limit);
}

void cuCtxSetLimit(State& state, CUcontext context, CUlimit limit, size_t value) {
  limit_of(state.contexts.at(context), limit) = value;
}

}  // namespace lockstep::engine::cpu::libcuda
