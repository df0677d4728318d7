// Streams and events. Nothing is ever queued, so there is nothing to wait for.

#include <utility>

#include "engine/cpu/libcuda/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

constexpr unsigned all_event_flags = 7;

}  // namespace

LOCKSTEP_EXPORT cuStreamCreate(CUstream* stream, unsigned flags) {
  return in_context([&](State& state, CUcontext context) {
    require(stream != nullptr && flags <= CU_STREAM_NON_BLOCKING);
    *stream = state.streams.add({context});
  });
}

LOCKSTEP_EXPORT cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int /*priority*/) {
  return cuStreamCreate(stream, flags);
}

LOCKSTEP_EXPORT cuStreamDestroy_v2(CUstream stream) {
  return in_driver([&](State& state) { state.streams.remove(stream); });
}

LOCKSTEP_EXPORT cuStreamSynchronize(CUstream stream) {
  return in_stream(stream, [](State&, CUcontext) {});
}
LOCKSTEP_EXPORT_TWIN(cuStreamSynchronize, ptsz);

LOCKSTEP_EXPORT cuStreamQuery(CUstream stream) {
  return cuStreamSynchronize(stream);
}
LOCKSTEP_EXPORT_TWIN(cuStreamQuery, ptsz);

LOCKSTEP_EXPORT cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return in_driver([&](State& state) { required(context) = state.context_of(stream); });
}
LOCKSTEP_EXPORT_TWIN(cuStreamGetCtx, ptsz);

LOCKSTEP_EXPORT cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return in_stream(stream, [&](State& state, CUcontext) {
    state.events.at(event);
    require(flags <= 1);
  });
}
LOCKSTEP_EXPORT_TWIN(cuStreamWaitEvent, ptsz);

LOCKSTEP_EXPORT cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return in_stream(stream, [&](State&, CUcontext) { required(status) = CU_STREAM_CAPTURE_STATUS_NONE; });
}
LOCKSTEP_EXPORT_TWIN(cuStreamIsCapturing, ptsz);

LOCKSTEP_EXPORT cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  thread_local CUstreamCaptureMode current = CU_STREAM_CAPTURE_MODE_GLOBAL;
  return in_driver([&](State&) {
    require(required(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
    std::swap(*mode, current);
  });
}

LOCKSTEP_EXPORT cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  if (function == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const CUresult result = cuStreamSynchronize(stream);
  if (result == CUDA_SUCCESS) function(argument);
  return result;
}
LOCKSTEP_EXPORT_TWIN(cuLaunchHostFunc, ptsz);

LOCKSTEP_EXPORT cuEventCreate(CUevent* event, unsigned flags) {
  return in_context([&](State& state, CUcontext context) {
    require(event != nullptr && flags <= all_event_flags);
    *event = state.events.add({context, flags});
  });
}

LOCKSTEP_EXPORT cuEventDestroy_v2(CUevent event) {
  return in_driver([&](State& state) { state.events.remove(event); });
}

LOCKSTEP_EXPORT cuEventRecord(CUevent handle, CUstream stream) {
  return in_stream(stream, [&](State& state, CUcontext context) {
    Event& event = state.events.at(handle);
    require(event.context == context, CUDA_ERROR_INVALID_HANDLE);
    event.recorded = std::chrono::steady_clock::now();
  });
}
LOCKSTEP_EXPORT_TWIN(cuEventRecord, ptsz);

LOCKSTEP_EXPORT cuEventQuery(CUevent event) {
  return in_driver([&](State& state) { state.usable(state.events.at(event).context); });
}

LOCKSTEP_EXPORT cuEventSynchronize(CUevent event) {
  return cuEventQuery(event);
}

LOCKSTEP_EXPORT cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return in_driver([&](State& state) {
    const auto time_of = [&](CUevent handle) {
      const Event& event = state.events.at(handle);
      require(event.recorded && (event.flags & CU_EVENT_DISABLE_TIMING) == 0, CUDA_ERROR_INVALID_HANDLE);
      return *event.recorded;
    };
    required(milliseconds) = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}

LOCKSTEP_EXPORT cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

}  // namespace lockstep::engine::cpu::libcuda
