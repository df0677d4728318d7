// The hooks of batched copies, and of the stream's operations on single words.

#include <algorithm>

#include "capture/interposer/hooks/hooks.h"
#include "capture/interposer/memory/transfers.h"
#include "cuda/transfer_calls.h"

namespace lockstep::capture::hooks {
namespace {

template <class Attributes>
bool any_is_read_early(const Attributes* list, size_t count) {
  return list != nullptr && std::any_of(list, list + count, [](const Attributes& each) {
           return each.srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
         });
}

}  // namespace

void cuMemcpyBatchAsync(Call& call, CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                        CUmemcpyAttributes* attributes, size_t*, size_t attribute_count, CUstream stream) {
  record(call, [&](Recording& recording) {
    record_copy_batch(recording, call, stream, any_is_read_early(attributes, attribute_count), [&] {
      if (to == nullptr || from == nullptr || sizes == nullptr || attributes == nullptr)
        fail("a list is missing");
      std::vector<CUDA_MEMCPY3D> copies(count);
      for (size_t i = 0; i < count; ++i) copies[i] = to_memcpy(unified(from[i]), unified(to[i]), {sizes[i]});
      return copies;
    });
  });
}

void cuMemcpy3DBatchAsync(Call& call, size_t count, CUDA_MEMCPY3D_BATCH_OP* boxes, unsigned long long flags,
                          CUstream stream) {
  record(call, [&](Recording& recording) {
    record_copy_batch(recording, call, stream, any_is_read_early(boxes, count), [&] {
      if (boxes == nullptr || flags != 0) fail("its arguments are not modelled");
      std::vector<CUDA_MEMCPY3D> copies(count);
      for (size_t i = 0; i < count; ++i) copies[i] = widen(boxes[i], recording.pinned);
      return copies;
    });
  });
}

void cuMemcpyBatchAsync_v1(Call& call, CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                           CUmemcpyAttributes* attributes, size_t* firsts, size_t attribute_count,
                           size_t* failed, CUstream stream) {
  if (failed != nullptr) *failed = SIZE_MAX;
  cuMemcpyBatchAsync(call, to, from, sizes, count, attributes, firsts, attribute_count, stream);
}

void cuMemcpy3DBatchAsync_v1(Call& call, size_t count, CUDA_MEMCPY3D_BATCH_OP* boxes, size_t* failed,
                             unsigned long long flags, CUstream stream) {
  if (failed != nullptr) *failed = SIZE_MAX;
  cuMemcpy3DBatchAsync(call, count, boxes, flags, stream);
}

void cuStreamBatchMemOp(Call& call, CUstream stream, unsigned count, CUstreamBatchMemOpParams* operations,
                        unsigned flags) {
  if (operations == nullptr || flags != 0) return unmodelled(call);
  record(call, [&](Recording& recording) {
    record_word_batch(recording, call, stream, {operations, count});
  });
}

#define ON_WORD(name, operation, Value)                                                                \
  void name(Call& call, CUstream stream, CUdeviceptr at, Value value, unsigned flags) {                \
    const CUstreamBatchMemOpParams word{{operation, at, value, flags}};                                \
    record(call, [&](Recording& recording) { record_word_operation(recording, call, stream, word); }); \
  }
LOCKSTEP_WORD_CALLS(ON_WORD)

}  // namespace lockstep::capture::hooks
