// The hooks of launches, copies and fills, and of the calls that are not modelled.

#include "capture/interposer/hooks/hooks.h"
#include "capture/interposer/memory/transfers.h"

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

void copy_box(Call& call, const CUDA_MEMCPY3D* box, std::optional<CUstream> stream = {}) {
  if (box == nullptr) return;
  if (!stream) wait_out_of_turn(call, *box);
  record(call, [&](Recording& recording) { record_copy(recording, call, *box, stream); });
}

void copy_box(Call& call, const CUDA_MEMCPY2D* box, std::optional<CUstream> stream = {}) {
  if (box == nullptr) return;
  const CUDA_MEMCPY3D wide = widen(*box);
  copy_box(call, &wide, stream);
}

void copy_row(Call& call, const Endpoint& from, const Endpoint& to, size_t size,
              std::optional<CUstream> stream = {}) {
  const CUDA_MEMCPY3D box = to_memcpy(from, to, {size});
  copy_box(call, &box, stream);
}

void fill(Call& call, const FillRequest& request, std::optional<CUstream> stream) {
  record(call,
         [&](Recording& recording) { record_fill(recording, call, request, stream.value_or(nullptr)); });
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

// Defines the hooks of a blocking call and of its Async form. `work` sees an optional `stream` in both.
#define BLOCKING_AND_ASYNC(name, work, ...)                    \
  void name(Call& call, __VA_ARGS__) {                         \
    const std::optional<CUstream> stream;                      \
    work;                                                      \
  }                                                            \
  void name##Async(Call& call, __VA_ARGS__, CUstream stream) { \
    work;                                                      \
  }

BLOCKING_AND_ASYNC(cuMemcpy, copy_row(call, unified(from), unified(to), size, stream), CUdeviceptr to,
                   CUdeviceptr from, size_t size)
BLOCKING_AND_ASYNC(cuMemcpyPeer, copy_row(call, on_device(from), on_device(to), size, stream), CUdeviceptr to,
                   CUcontext, CUdeviceptr from, CUcontext, size_t size)
BLOCKING_AND_ASYNC(cuMemcpyHtoD, copy_row(call, on_host(from), on_device(to), size, stream), CUdeviceptr to,
                   const void* from, size_t size)
BLOCKING_AND_ASYNC(cuMemcpyDtoH, copy_row(call, on_device(from), on_host(to), size, stream), void* to,
                   CUdeviceptr from, size_t size)
BLOCKING_AND_ASYNC(cuMemcpyDtoD, copy_row(call, on_device(from), on_device(to), size, stream), CUdeviceptr to,
                   CUdeviceptr from, size_t size)
BLOCKING_AND_ASYNC(cuMemcpyHtoA, copy_row(call, on_host(from), in_array(to, offset), size, stream),
                   CUarray to, size_t offset, const void* from, size_t size)
BLOCKING_AND_ASYNC(cuMemcpyAtoH, copy_row(call, in_array(from, offset), on_host(to), size, stream), void* to,
                   CUarray from, size_t offset, size_t size)
BLOCKING_AND_ASYNC(cuMemcpy2D, copy_box(call, box, stream), const CUDA_MEMCPY2D* box)
BLOCKING_AND_ASYNC(cuMemcpy3D, copy_box(call, box, stream), const CUDA_MEMCPY3D* box)
BLOCKING_AND_ASYNC(cuMemcpy3DPeer, copy_box(call, box, stream), const CUDA_MEMCPY3D_PEER* box)

BLOCKING_AND_ASYNC(cuMemsetD8, fill(call, {to, value, sizeof value, count}, stream), CUdeviceptr to,
                   uint8_t value, size_t count)
BLOCKING_AND_ASYNC(cuMemsetD16, fill(call, {to, value, sizeof value, count}, stream), CUdeviceptr to,
                   uint16_t value, size_t count)
BLOCKING_AND_ASYNC(cuMemsetD32, fill(call, {to, value, sizeof value, count}, stream), CUdeviceptr to,
                   uint32_t value, size_t count)
BLOCKING_AND_ASYNC(cuMemsetD2D8, fill(call, {to, value, sizeof value, count, height, pitch}, stream),
                   CUdeviceptr to, size_t pitch, uint8_t value, size_t count, size_t height)
BLOCKING_AND_ASYNC(cuMemsetD2D16, fill(call, {to, value, sizeof value, count, height, pitch}, stream),
                   CUdeviceptr to, size_t pitch, uint16_t value, size_t count, size_t height)
BLOCKING_AND_ASYNC(cuMemsetD2D32, fill(call, {to, value, sizeof value, count, height, pitch}, stream),
                   CUdeviceptr to, size_t pitch, uint32_t value, size_t count, size_t height)

void cuMemcpyDtoA(Call& call, CUarray to, size_t offset, CUdeviceptr from, size_t size) {
  copy_row(call, on_device(from), in_array(to, offset), size);
}

void cuMemcpyAtoD(Call& call, CUdeviceptr to, CUarray from, size_t offset, size_t size) {
  copy_row(call, in_array(from, offset), on_device(to), size);
}

void cuMemcpyAtoA(Call& call, CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size) {
  copy_row(call, in_array(from, from_offset), in_array(to, to_offset), size);
}

void cuMemcpy2DUnaligned(Call& call, const CUDA_MEMCPY2D* box) {
  copy_box(call, box);
}

}  // namespace lockstep::capture::hooks
