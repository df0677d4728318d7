// Batched copies, and the stream's operations on single words.

#include <thread>

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

/// A wait holds up the calling thread, as all work does here.
CUresult on_word(CUstream stream, const CUstreamBatchMemOpParams& operation) {
  const auto& word = operation.writeValue;
  const CUstreamBatchMemOpType type = word.operation;
  if (type == CU_STREAM_MEM_OP_BARRIER || type == CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES)
    return cuStreamQuery(stream);
  const bool waits = type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64;
  const size_t size =
      type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_32 ? 4 : 8;
  if (type == 0 || type > CU_STREAM_MEM_OP_BARRIER || word.address % size != 0)
    return CUDA_ERROR_INVALID_VALUE;
  if (!waits) return cuMemcpyHtoDAsync_v2(word.address, &word.value64, size, stream);
  if ((word.flags & ~CU_STREAM_WAIT_VALUE_FLUSH) > CU_STREAM_WAIT_VALUE_NOR) return CUDA_ERROR_INVALID_VALUE;
  for (uint64_t value = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    const CUresult result = cuMemcpyDtoHAsync_v2(&value, word.address, size, stream);
    if (result != CUDA_SUCCESS || is_satisfied(operation, value)) return result;
  }
}

}  // namespace

LOCKSTEP_EXPORT cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, uint32_t value, unsigned flags) {
  return on_word(stream, {{CU_STREAM_MEM_OP_WAIT_VALUE_32, address, value, flags}});
}
LOCKSTEP_EXPORT_TWIN(cuStreamWaitValue32_v2, ptsz);

LOCKSTEP_EXPORT cuStreamWaitValue64_v2(CUstream stream, CUdeviceptr address, uint64_t value, unsigned flags) {
  return on_word(stream, {{CU_STREAM_MEM_OP_WAIT_VALUE_64, address, value, flags}});
}
LOCKSTEP_EXPORT_TWIN(cuStreamWaitValue64_v2, ptsz);

LOCKSTEP_EXPORT cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, uint32_t value,
                                        unsigned flags) {
  return on_word(stream, {{CU_STREAM_MEM_OP_WRITE_VALUE_32, address, value, flags}});
}
LOCKSTEP_EXPORT_TWIN(cuStreamWriteValue32_v2, ptsz);

LOCKSTEP_EXPORT cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, uint64_t value,
                                        unsigned flags) {
  return on_word(stream, {{CU_STREAM_MEM_OP_WRITE_VALUE_64, address, value, flags}});
}
LOCKSTEP_EXPORT_TWIN(cuStreamWriteValue64_v2, ptsz);

LOCKSTEP_EXPORT cuStreamBatchMemOp_v2(CUstream stream, unsigned count, CUstreamBatchMemOpParams* operations,
                                      unsigned flags) {
  CUresult result = operations != nullptr && flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  for (unsigned i = 0; i < count && result == CUDA_SUCCESS; ++i) result = on_word(stream, operations[i]);
  return result;
}
LOCKSTEP_EXPORT_TWIN(cuStreamBatchMemOp_v2, ptsz);

LOCKSTEP_EXPORT cuMemcpyBatchAsync_v2(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                                      CUmemcpyAttributes* attributes, size_t* /*firsts*/,
                                      size_t /*attribute_count*/, CUstream stream) {
  return in_stream(stream, [&](State& state, CUcontext) {
    require(to != nullptr && from != nullptr && sizes != nullptr && attributes != nullptr);
    for (size_t i = 0; i < count; ++i)
      state.memory.copy(to_memcpy(unified(from[i]), unified(to[i]), {sizes[i]}));
  });
}
LOCKSTEP_EXPORT_TWIN(cuMemcpyBatchAsync_v2, ptsz);

LOCKSTEP_EXPORT cuMemcpy3DBatchAsync_v2(size_t count, CUDA_MEMCPY3D_BATCH_OP* boxes, unsigned long long flags,
                                        CUstream stream) {
  return in_stream(stream, [&](State& state, CUcontext) {
    require(boxes != nullptr && flags == 0);
    for (const CUDA_MEMCPY3D_BATCH_OP& box : std::span(boxes, count))
      state.memory.copy(widen(box, state.memory));
  });
}
LOCKSTEP_EXPORT_TWIN(cuMemcpy3DBatchAsync_v2, ptsz);

}  // namespace lockstep::engine::cpu::libcuda
