// The hooks of launches, copies and fills, and of the calls that are not modelled.

#include "capture/interposer/hooks/hooks.h"
#include "capture/interposer/memory/transfers.h"
#include "cuda/transfer_calls.h"

namespace lockstep::capture::hooks {
namespace {

void launch(Call& call, const LaunchRequest& request) {
  record(call, [&](Recording& recording) { recording.steps.launch(call, request); });
}

/// A blocking readback waits for its stream in any case. It does so before taking its turn, because the work
/// ahead of it may be waiting for another thread's launch.
void wait_out_of_turn(Call& call, const CUDA_MEMCPY3D& box) {
  if (!call.is_recorded() || box.dstMemoryType != CU_MEMORYTYPE_HOST ||
      box.srcMemoryType == CU_MEMORYTYPE_HOST || box.WidthInBytes == 0) {
    return;
  }
  const Driver& driver = Process::get().driver();
  CUstream stream = call.resolve(nullptr);
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!Process::get().recording().contexts.captures.any() &&
      attempt(driver.cuStreamIsCapturing, stream, &status) == CUDA_SUCCESS &&
      status == CU_STREAM_CAPTURE_STATUS_NONE) {
    attempt(driver.cuStreamSynchronize, stream);
  }
}

void transfer(Call& call, const CUDA_MEMCPY3D& box, std::optional<CUstream> stream) {
  if (!stream) wait_out_of_turn(call, box);
  record(call, [&](Recording& recording) { record_copy(recording, call, box, stream); });
}

template <class Box>
void transfer(Call& call, const Box* box, std::optional<CUstream> stream) {
  if (box != nullptr) transfer(call, widen(*box), stream);
}

void transfer(Call& call, const CUDA_MEMSET_NODE_PARAMS& fill, std::optional<CUstream> stream) {
  record(call, [&](Recording& recording) { record_fill(recording, call, fill, stream.value_or(nullptr)); });
}

}  // namespace

// Calls that are not modelled

void unmodelled(Call& call) {
  if (call.effect() == Effect::step) {
    return record(call, [&](Recording& recording) { recording.steps.unmodelled(call); });
  }
  record_success(call, [&](Recording& recording) {
    recording.outbox.blind_spot(call.symbol(), "what it does is not modelled");
  });
}

// Launches

void cuLaunchKernel(Call& call, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                    unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                    CUstream stream, void** parameters, void** extra) {
  launch(call, {{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream},
                function,
                parameters,
                extra});
}

void cuLaunchCooperativeKernel(Call& call, CUfunction function, unsigned grid_x, unsigned grid_y,
                               unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                               unsigned shared_bytes, CUstream stream, void** parameters) {
  launch(call, {.config = {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream},
                .function = function,
                .parameters = parameters,
                .cooperative = true});
}

void cuLaunchKernelEx(Call& call, const CUlaunchConfig* config, CUfunction function, void** parameters,
                      void** extra) {
  if (config != nullptr) launch(call, {*config, function, parameters, extra});
}

// Copies and fills

#define BLOCKING(name, request, ...)       \
  void name(Call& call, __VA_ARGS__) {     \
    transfer(call, request, std::nullopt); \
  }
#define PAIR(name, request, ...)                               \
  BLOCKING(name, request, __VA_ARGS__)                         \
  void name##Async(Call& call, __VA_ARGS__, CUstream stream) { \
    transfer(call, request, stream);                           \
  }
LOCKSTEP_TRANSFER_CALLS(BLOCKING, PAIR)

}  // namespace lockstep::capture::hooks
