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

void fill(Call& call, const FillRequest& request, CUstream stream = nullptr) {
  record(call, [&](Recording& recording) { record_fill(recording, call, request, stream); });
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

// Copies

void cuMemcpy(Call& call, CUdeviceptr to, CUdeviceptr from, size_t size) {
  copy_row(call, unified(from), unified(to), size);
}

void cuMemcpyAsync(Call& call, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  copy_row(call, unified(from), unified(to), size, stream);
}

void cuMemcpyPeer(Call& call, CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t size) {
  copy_row(call, on_device(from), on_device(to), size);
}

void cuMemcpyPeerAsync(Call& call, CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t size,
                       CUstream stream) {
  copy_row(call, on_device(from), on_device(to), size, stream);
}

void cuMemcpyHtoD(Call& call, CUdeviceptr to, const void* from, size_t size) {
  copy_row(call, on_host(from), on_device(to), size);
}

void cuMemcpyHtoDAsync(Call& call, CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  copy_row(call, on_host(from), on_device(to), size, stream);
}

void cuMemcpyDtoH(Call& call, void* to, CUdeviceptr from, size_t size) {
  copy_row(call, on_device(from), on_host(to), size);
}

void cuMemcpyDtoHAsync(Call& call, void* to, CUdeviceptr from, size_t size, CUstream stream) {
  copy_row(call, on_device(from), on_host(to), size, stream);
}

void cuMemcpyDtoD(Call& call, CUdeviceptr to, CUdeviceptr from, size_t size) {
  copy_row(call, on_device(from), on_device(to), size);
}

void cuMemcpyDtoDAsync(Call& call, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  copy_row(call, on_device(from), on_device(to), size, stream);
}

void cuMemcpyHtoA(Call& call, CUarray to, size_t offset, const void* from, size_t size) {
  copy_row(call, on_host(from), in_array(to, offset), size);
}

void cuMemcpyHtoAAsync(Call& call, CUarray to, size_t offset, const void* from, size_t size,
                       CUstream stream) {
  copy_row(call, on_host(from), in_array(to, offset), size, stream);
}

void cuMemcpyAtoH(Call& call, void* to, CUarray from, size_t offset, size_t size) {
  copy_row(call, in_array(from, offset), on_host(to), size);
}

void cuMemcpyAtoHAsync(Call& call, void* to, CUarray from, size_t offset, size_t size, CUstream stream) {
  copy_row(call, in_array(from, offset), on_host(to), size, stream);
}

void cuMemcpyDtoA(Call& call, CUarray to, size_t offset, CUdeviceptr from, size_t size) {
  copy_row(call, on_device(from), in_array(to, offset), size);
}

void cuMemcpyAtoD(Call& call, CUdeviceptr to, CUarray from, size_t offset, size_t size) {
  copy_row(call, in_array(from, offset), on_device(to), size);
}

void cuMemcpyAtoA(Call& call, CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size) {
  copy_row(call, in_array(from, from_offset), in_array(to, to_offset), size);
}

void cuMemcpy2D(Call& call, const CUDA_MEMCPY2D* box) {
  copy_box(call, box);
}

void cuMemcpy2DAsync(Call& call, const CUDA_MEMCPY2D* box, CUstream stream) {
  copy_box(call, box, stream);
}

void cuMemcpy2DUnaligned(Call& call, const CUDA_MEMCPY2D* box) {
  copy_box(call, box);
}

void cuMemcpy3D(Call& call, const CUDA_MEMCPY3D* box) {
  copy_box(call, box);
}

void cuMemcpy3DAsync(Call& call, const CUDA_MEMCPY3D* box, CUstream stream) {
  copy_box(call, box, stream);
}

void cuMemcpy3DPeer(Call& call, const CUDA_MEMCPY3D_PEER* box) {
  copy_box(call, box);
}

void cuMemcpy3DPeerAsync(Call& call, const CUDA_MEMCPY3D_PEER* box, CUstream stream) {
  copy_box(call, box, stream);
}

// Fills

void cuMemsetD8(Call& call, CUdeviceptr to, unsigned char value, size_t count) {
  fill(call, {to, value, sizeof value, count});
}

void cuMemsetD2D8(Call& call, CUdeviceptr to, size_t pitch, unsigned char value, size_t count,
                  size_t height) {
  fill(call, {to, value, sizeof value, count, height, pitch});
}

void cuMemsetD8Async(Call& call, CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  fill(call, {to, value, sizeof value, count}, stream);
}

void cuMemsetD2D8Async(Call& call, CUdeviceptr to, size_t pitch, unsigned char value, size_t count,
                       size_t height, CUstream stream) {
  fill(call, {to, value, sizeof value, count, height, pitch}, stream);
}

void cuMemsetD16(Call& call, CUdeviceptr to, unsigned short value, size_t count) {
  fill(call, {to, value, sizeof value, count});
}

void cuMemsetD2D16(Call& call, CUdeviceptr to, size_t pitch, unsigned short value, size_t count,
                   size_t height) {
  fill(call, {to, value, sizeof value, count, height, pitch});
}

void cuMemsetD16Async(Call& call, CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  fill(call, {to, value, sizeof value, count}, stream);
}

void cuMemsetD2D16Async(Call& call, CUdeviceptr to, size_t pitch, unsigned short value, size_t count,
                        size_t height, CUstream stream) {
  fill(call, {to, value, sizeof value, count, height, pitch}, stream);
}

void cuMemsetD32(Call& call, CUdeviceptr to, unsigned value, size_t count) {
  fill(call, {to, value, sizeof value, count});
}

void cuMemsetD2D32(Call& call, CUdeviceptr to, size_t pitch, unsigned value, size_t count, size_t height) {
  fill(call, {to, value, sizeof value, count, height, pitch});
}

void cuMemsetD32Async(Call& call, CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  fill(call, {to, value, sizeof value, count}, stream);
}

void cuMemsetD2D32Async(Call& call, CUdeviceptr to, size_t pitch, unsigned value, size_t count, size_t height,
                        CUstream stream) {
  fill(call, {to, value, sizeof value, count, height, pitch}, stream);
}

}  // namespace lockstep::capture::hooks
