#include "capture/interposer/contexts.h"

namespace lockstep::capture {

using namespace cuda;

Context* Contexts::of(const char* call, CUstream stream) {
  CUcontext handle = nullptr;
  const bool is_default = stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
  if (is_default || attempt(driver_.cuStreamGetCtx, stream, &handle) != CUDA_SUCCESS) {
    attempt(driver_.cuCtxGetCurrent, &handle);
  }
  if (handle == nullptr) return nullptr;
  if (Context* known = find(handle)) return known;

  Context* context = nullptr;
  try {
    const ContextScope scope(driver_, handle);
    context = &contexts_.try_emplace(handle, driver_, handle).first->second;
  } catch (const DriverError&) {
    return nullptr;  // It was destroyed, and the program's call will say so.
  }
  if (!architecture_) {
    architecture_ = context->architecture();
    sender_.send(describe_device(driver_, context->device()));
  } else if (architecture_ != context->architecture()) {
    // A replay runs all steps on one device.
    outbox_.blind_spot(call, "it uses devices of two architectures");
  }
  return context;
}

Context* Contexts::find(CUcontext handle) {
  const auto found = contexts_.find(handle);
  return found == contexts_.end() ? nullptr : &found->second;
}

bool Contexts::is_primary_active(CUdevice device) const {
  unsigned flags = 0;
  int active = 0;
  return attempt(driver_.cuDevicePrimaryCtxGetState, device, &flags, &active) == CUDA_SUCCESS && active != 0;
}

Context* Contexts::find_primary(CUdevice device) {
  // Retaining is the only way to its handle, and would create one that is not active.
  CUcontext handle = nullptr;
  if (!is_primary_active(device) ||
      attempt(driver_.cuDevicePrimaryCtxRetain, &handle, device) != CUDA_SUCCESS) {
    return nullptr;
  }
  attempt(driver_.cuDevicePrimaryCtxRelease, device);
  return find(handle);
}

}  // namespace lockstep::capture
