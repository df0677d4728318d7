// Stream capture.

#include <utility>

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {

void cuStreamBeginCapture(State& state, CUcontext, CUstream stream, CUstreamCaptureMode mode) {
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  // This driver has one default stream, and it is the legacy one.
  require(state.streams.find(stream) != nullptr, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!state.graphs.captured_streams.contains(stream), CUDA_ERROR_ILLEGAL_STATE);
  CUgraph graph = state.graphs.graphs.add({});
  state.graphs.captures[graph] = {stream, mode};
  state.graphs.captured_streams[stream] = {graph};
}

void cuStreamEndCapture(State& state, CUcontext, CUstream stream, CUgraph* result) {
  Graphs& all = state.graphs;
  require(all.captured_streams.contains(stream), CUDA_ERROR_ILLEGAL_STATE);
  CUgraph graph = all.captured_streams.at(stream).graph;
  require(all.captures.at(graph).origin == stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  const bool is_invalidated = all.captures.extract(graph).mapped().is_invalidated;
  const auto belongs = [&](const auto& entry) { return entry.second.graph == graph; };
  std::erase_if(all.captured_streams, belongs);
  std::erase_if(all.captured_events, belongs);
  if (is_invalidated) all.destroy(std::exchange(graph, nullptr));
  give(result, graph);
  require(!is_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

void cuStreamIsCapturing(State& state, CUcontext, CUstream stream, CUstreamCaptureStatus* status) {
  const auto found = state.graphs.captured_streams.find(stream);
  required(status) = found == state.graphs.captured_streams.end() ? CU_STREAM_CAPTURE_STATUS_NONE
                     : state.graphs.captures.at(found->second.graph).is_invalidated
                         ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                         : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

void cuThreadExchangeStreamCaptureMode(State&, CUstreamCaptureMode* mode) {
  require(required(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
  std::swap(*mode, capture_mode());
}

}  // namespace lockstep::engine::cpu::libcuda
