// Copies and fills.

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

void copy_or_capture(State& state, const CUDA_MEMCPY3D& box, CUstream stream) {
  if (!state.graphs.capture(stream, CU_GRAPH_NODE_TYPE_MEMCPY, box)) state.memory.copy(box);
}

CUresult copy(const Endpoint& from, const Endpoint& to, size_t size, CUstream stream) {
  return in_stream(
      stream, [&](State& state, CUcontext) { copy_or_capture(state, to_memcpy(from, to, {size}), stream); });
}

/// The translation reads a pitch or a height of 0 as packed, which NVIDIA's driver does not.
void require_pitches(const CUDA_MEMCPY3D& box) {
  const auto check = [&](CUmemorytype type, size_t pitch, size_t height) {
    if (type == CU_MEMORYTYPE_ARRAY || box.WidthInBytes == 0) return;
    require((pitch != 0 || box.Height <= 1) && (height != 0 || box.Depth <= 1));
  };
  check(box.srcMemoryType, box.srcPitch, box.srcHeight);
  check(box.dstMemoryType, box.dstPitch, box.dstHeight);
}

CUresult copy_box(const CUDA_MEMCPY3D* box, CUstream stream) {
  return in_stream(stream, [&](State& state, CUcontext) {
    require_pitches(required(box));
    copy_or_capture(state, *box, stream);
  });
}

CUresult copy_box(const CUDA_MEMCPY2D* box, CUstream stream) {
  if (box == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const CUDA_MEMCPY3D wide = widen(*box);
  return copy_box(&wide, stream);
}

template <class Value>
CUresult fill(CUdeviceptr address, size_t pitch, Value value, size_t count, size_t rows, CUstream stream) {
  return in_stream(stream, [&](State& state, CUcontext) {
    require(pitch != 0 || rows <= 1 || count == 0);
    const CUDA_MEMSET_NODE_PARAMS node{address, pitch, value, sizeof value, count, rows};
    if (state.graphs.capture(stream, CU_GRAPH_NODE_TYPE_MEMSET, node)) return;
    state.memory.fill(
        translated([&] { return to_fill(address, pitch, value, sizeof value, count, rows, state.memory); }));
  });
}

}  // namespace

// Defines a call, and the one that takes a stream, with their twins. `work` sees `stream` in both.
#define LOCKSTEP_EXPORT_PAIR(call, asynchronous, work, ...)    \
  LOCKSTEP_EXPORT asynchronous(__VA_ARGS__, CUstream stream) { \
    return work;                                               \
  }                                                            \
  LOCKSTEP_EXPORT_TWIN(asynchronous, ptsz);                    \
  LOCKSTEP_EXPORT_BLOCKING(call, work, __VA_ARGS__)

#define LOCKSTEP_EXPORT_BLOCKING(call, work, ...) \
  LOCKSTEP_EXPORT call(__VA_ARGS__) {             \
    CUstream stream = nullptr;                    \
    return work;                                  \
  }                                               \
  LOCKSTEP_EXPORT_TWIN(call, ptds)

LOCKSTEP_EXPORT_PAIR(cuMemcpy, cuMemcpyAsync, copy(unified(from), unified(to), size, stream), CUdeviceptr to,
                     CUdeviceptr from, size_t size);
LOCKSTEP_EXPORT_PAIR(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, copy(on_host(from), on_device(to), size, stream),
                     CUdeviceptr to, const void* from, size_t size);
LOCKSTEP_EXPORT_PAIR(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, copy(on_device(from), on_host(to), size, stream),
                     void* to, CUdeviceptr from, size_t size);
LOCKSTEP_EXPORT_PAIR(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2,
                     copy(on_device(from), on_device(to), size, stream), CUdeviceptr to, CUdeviceptr from,
                     size_t size);
LOCKSTEP_EXPORT_PAIR(cuMemcpyPeer, cuMemcpyPeerAsync, copy(on_device(from), on_device(to), size, stream),
                     CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t size);

LOCKSTEP_EXPORT_PAIR(cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2,
                     copy(on_host(from), in_array(to, offset), size, stream), CUarray to, size_t offset,
                     const void* from, size_t size);
LOCKSTEP_EXPORT_PAIR(cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2,
                     copy(in_array(from, offset), on_host(to), size, stream), void* to, CUarray from,
                     size_t offset, size_t size);
LOCKSTEP_EXPORT_BLOCKING(cuMemcpyDtoA_v2, copy(on_device(from), in_array(to, offset), size, stream),
                         CUarray to, size_t offset, CUdeviceptr from, size_t size);
LOCKSTEP_EXPORT_BLOCKING(cuMemcpyAtoD_v2, copy(in_array(from, offset), on_device(to), size, stream),
                         CUdeviceptr to, CUarray from, size_t offset, size_t size);
LOCKSTEP_EXPORT_BLOCKING(cuMemcpyAtoA_v2,
                         copy(in_array(from, from_offset), in_array(to, to_offset), size, stream), CUarray to,
                         size_t to_offset, CUarray from, size_t from_offset, size_t size);

LOCKSTEP_EXPORT_PAIR(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, copy_box(box, stream), const CUDA_MEMCPY2D* box);
LOCKSTEP_EXPORT_BLOCKING(cuMemcpy2DUnaligned_v2, copy_box(box, stream), const CUDA_MEMCPY2D* box);
LOCKSTEP_EXPORT_PAIR(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, copy_box(box, stream), const CUDA_MEMCPY3D* box);
LOCKSTEP_EXPORT_PAIR(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, copy_box(box, stream),
                     const CUDA_MEMCPY3D_PEER* box);

LOCKSTEP_EXPORT_PAIR(cuMemsetD8_v2, cuMemsetD8Async, fill(to, 0, value, count, 1, stream), CUdeviceptr to,
                     uint8_t value, size_t count);
LOCKSTEP_EXPORT_PAIR(cuMemsetD16_v2, cuMemsetD16Async, fill(to, 0, value, count, 1, stream), CUdeviceptr to,
                     uint16_t value, size_t count);
LOCKSTEP_EXPORT_PAIR(cuMemsetD32_v2, cuMemsetD32Async, fill(to, 0, value, count, 1, stream), CUdeviceptr to,
                     uint32_t value, size_t count);
LOCKSTEP_EXPORT_PAIR(cuMemsetD2D8_v2, cuMemsetD2D8Async, fill(to, pitch, value, count, rows, stream),
                     CUdeviceptr to, size_t pitch, uint8_t value, size_t count, size_t rows);
LOCKSTEP_EXPORT_PAIR(cuMemsetD2D16_v2, cuMemsetD2D16Async, fill(to, pitch, value, count, rows, stream),
                     CUdeviceptr to, size_t pitch, uint16_t value, size_t count, size_t rows);
LOCKSTEP_EXPORT_PAIR(cuMemsetD2D32_v2, cuMemsetD2D32Async, fill(to, pitch, value, count, rows, stream),
                     CUdeviceptr to, size_t pitch, uint32_t value, size_t count, size_t rows);

}  // namespace lockstep::engine::cpu::libcuda
