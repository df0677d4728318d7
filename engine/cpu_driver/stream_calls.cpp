// Streams and events. Nothing is ever queued, so there is only a host function on another thread to wait for.

#include <thread>

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {

void cuStreamCreate(State& state, CUcontext context, CUstream* stream, unsigned flags) {
  require(stream != nullptr && flags <= CU_STREAM_NON_BLOCKING);
  *stream = state.streams.add({context});
}

void cuStreamCreateWithPriority(State& state, CUcontext context, CUstream* stream, unsigned flags,
                                int /*priority*/) {
  cuStreamCreate(state, context, stream, flags);
}

void cuStreamDestroy(State& state, CUstream stream) {
  state.streams.remove(stream);
}

void cuStreamSynchronize(CUstream stream) {
  CUresult result = CUDA_SUCCESS;
  while ((result = own_driver().cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  require_success(result);
}

void cuStreamQuery(State& state, CUcontext, CUstream stream) {
  state.graphs.require_harmless(stream);
  require_success(state.held_streams.contains(stream) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS);
}

void cuStreamGetCtx(State& state, CUstream stream, CUcontext* context) {
  required(context) = state.context_of(stream);
}

void cuStreamWaitEvent(State& state, CUcontext, CUstream stream, CUevent event, unsigned flags) {
  state.events.at(event);
  require(flags <= 1);
  state.graphs.capture_wait(stream, event);
}

void cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  {
    const Locked state;
    state->usable_context(stream);
    require(function != nullptr);
    if (state->graphs.capture(stream, CU_GRAPH_NODE_TYPE_HOST, CUDA_HOST_NODE_PARAMS{function, argument}))
      return;
    state->held_streams.insert(stream);
  }
  function(argument);
  Locked()->held_streams.extract(stream);
}

void cuStreamAddCallback(CUstream stream, CUstreamCallback function, void* argument, unsigned flags) {
  Locked()->usable_context(stream);
  require(function != nullptr && flags == 0);
  require(!Locked()->graphs.captured_streams.contains(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  function(stream, CUDA_SUCCESS, argument);
}

void cuEventCreate(State& state, CUcontext context, CUevent* event, unsigned flags) {
  constexpr unsigned all_event_flags = 7;
  require(event != nullptr && flags <= all_event_flags);
  *event = state.events.add({context, flags});
}

void cuEventDestroy(State& state, CUevent event) {
  state.events.remove(event);
}

void cuEventRecord(State& state, CUcontext context, CUevent handle, CUstream stream) {
  Event& event = state.events.at(handle);
  require(event.context == context, CUDA_ERROR_INVALID_HANDLE);
  if (!state.graphs.capture_record(stream, handle)) event.recorded = std::chrono::steady_clock::now();
}

void cuEventQuery(State& state, CUevent event) {
  state.usable(state.events.at(event).context);
}

void cuEventSynchronize(State& state, CUevent event) {
  cuEventQuery(state, event);
}

void cuEventElapsedTime(State& state, float* milliseconds, CUevent start, CUevent end) {
  const auto time_of = [&](CUevent handle) {
    const Event& event = state.events.at(handle);
    require(event.recorded && (event.flags & CU_EVENT_DISABLE_TIMING) == 0, CUDA_ERROR_INVALID_HANDLE);
    return *event.recorded;
  };
  required(milliseconds) = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
}

LOCKSTEP_EXPORT cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  return own_driver().cuEventElapsedTime(milliseconds, start, end);
}

}  // namespace lockstep::engine::cpu::libcuda
