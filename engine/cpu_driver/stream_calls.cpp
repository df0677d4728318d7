// Streams and events. Nothing is ever queued, so there is only a host function on another thread to wait for.

#include <thread>

#include "engine/cpu_driver/state.h"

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
  CUresult result = CUDA_SUCCESS;
  while ((result = cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  return result;
}
LOCKSTEP_EXPORT_TWIN(cuStreamSynchronize, ptsz);

LOCKSTEP_EXPORT cuStreamQuery(CUstream stream) {
  bool is_busy = false;
  const CUresult result = in_stream(stream, [&](State& state, CUcontext) {
    state.graphs.require_harmless(stream);
    is_busy = state.held_streams.contains(stream);
  });
  return is_busy ? CUDA_ERROR_NOT_READY : result;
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
    state.graphs.capture_wait(stream, event);
  });
}
LOCKSTEP_EXPORT_TWIN(cuStreamWaitEvent, ptsz);

LOCKSTEP_EXPORT cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  bool runs = false;
  const CUresult result = in_stream(stream, [&](State& state, CUcontext) {
    require(function != nullptr);
    runs = !state.graphs.capture(stream, CU_GRAPH_NODE_TYPE_HOST, CUDA_HOST_NODE_PARAMS{function, argument});
    if (runs) state.held_streams.insert(stream);
  });
  if (!runs) return result;
  function(argument);
  in_driver([&](State& state) { state.held_streams.extract(stream); });
  return result;
}
LOCKSTEP_EXPORT_TWIN(cuLaunchHostFunc, ptsz);

LOCKSTEP_EXPORT cuStreamAddCallback(CUstream stream, CUstreamCallback function, void* argument,
                                    unsigned flags) {
  const CUresult result = in_stream(stream, [&](State& state, CUcontext) {
    require(function != nullptr && flags == 0);
    require(!state.graphs.captured_streams.contains(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  });
  if (result == CUDA_SUCCESS) function(stream, result, argument);
  return result;
}
LOCKSTEP_EXPORT_TWIN(cuStreamAddCallback, ptsz);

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
    if (!state.graphs.capture_record(stream, handle)) event.recorded = std::chrono::steady_clock::now();
  });
}
LOCKSTEP_EXPORT_TWIN(cuEventRecord, ptsz);

LOCKSTEP_EXPORT cuEventQuery(CUevent event) {
  return in_driver([&](State& state) { state.usable(state.events.at(event).context); });
}
LOCKSTEP_EXPORT_ALIAS(cuEventSynchronize, cuEventQuery);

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
LOCKSTEP_EXPORT_ALIAS(cuEventElapsedTime_v2, cuEventElapsedTime);

}  // namespace lockstep::engine::cpu::libcuda
