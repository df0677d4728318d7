// Batched copies, and the stream's operations on single words.

#include <thread>

#include "cuda/transfer_calls.h"
#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

/// A wait holds up the calling thread, as all work does here.
void on_word(CUstream stream, const CUstreamBatchMemOpParams& operation) {
  const auto& word = operation.writeValue;
  const CUstreamBatchMemOpType type = word.operation;
  if (type == CU_STREAM_MEM_OP_BARRIER || type == CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES)
    return require_success(own_driver().cuStreamQuery(stream));
  const bool waits = type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64;
  const size_t size =
      type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_32 ? 4 : 8;
  require(type != 0 && type <= CU_STREAM_MEM_OP_BARRIER && word.address % size == 0);
  if (!waits) return cuMemcpyHtoDAsync(word.address, &word.value64, size, stream);
  require((word.flags & ~CU_STREAM_WAIT_VALUE_FLUSH) <= CU_STREAM_WAIT_VALUE_NOR);
  for (uint64_t value = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    cuMemcpyDtoHAsync(&value, word.address, size, stream);
    if (is_satisfied(operation, value)) return;
  }
}

}  // namespace

#define ON_WORD(name, operation, Value)                                     \
  void name(CUstream stream, CUdeviceptr at, Value value, unsigned flags) { \
    on_word(stream, {{operation, at, value, flags}});                       \
  }
LOCKSTEP_WORD_CALLS(ON_WORD)

void cuStreamBatchMemOp(CUstream stream, unsigned count, CUstreamBatchMemOpParams* operations,
                        unsigned flags) {
  require(operations != nullptr && flags == 0);
  for (unsigned i = 0; i < count; ++i) on_word(stream, operations[i]);
}

void cuMemcpyBatchAsync(State& state, CUcontext, CUdeviceptr* to, CUdeviceptr* from, size_t* sizes,
                        size_t count, CUmemcpyAttributes* attributes, size_t* /*firsts*/,
                        size_t /*attribute_count*/, CUstream) {
  require(to != nullptr && from != nullptr && sizes != nullptr && attributes != nullptr);
  for (size_t i = 0; i < count; ++i)
    state.memory.copy(to_memcpy(unified(from[i]), unified(to[i]), {sizes[i]}));
}

void cuMemcpy3DBatchAsync(State& state, CUcontext, size_t count, CUDA_MEMCPY3D_BATCH_OP* boxes,
                          unsigned long long flags, CUstream) {
  require(boxes != nullptr && flags == 0);
  for (const CUDA_MEMCPY3D_BATCH_OP& box : std::span(boxes, count))
    state.memory.copy(widen(box, state.memory));
}

}  // namespace lockstep::engine::cpu::libcuda
