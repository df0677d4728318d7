// Copies and fills.

#include "cuda/transfer_calls.h"
#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

void transfer(const CUDA_MEMCPY3D& box, CUstream stream) {
  const Locked state;
  state->usable_context(stream);
  // The translation reads a pitch or a height of 0 as packed, which NVIDIA's driver does not.
  const auto require_pitches = [&](CUmemorytype type, size_t pitch, size_t height) {
    if (type == CU_MEMORYTYPE_ARRAY || box.WidthInBytes == 0) return;
    require((pitch != 0 || box.Height <= 1) && (height != 0 || box.Depth <= 1));
  };
  require_pitches(box.srcMemoryType, box.srcPitch, box.srcHeight);
  require_pitches(box.dstMemoryType, box.dstPitch, box.dstHeight);
  if (!state->graphs.capture(stream, CU_GRAPH_NODE_TYPE_MEMCPY, box)) state->memory.copy(box);
}

template <class Box>
void transfer(const Box* box, CUstream stream) {
  transfer(widen(required(box)), stream);
}

void transfer(const CUDA_MEMSET_NODE_PARAMS& fill, CUstream stream) {
  const Locked state;
  state->usable_context(stream);
  require(fill.pitch != 0 || fill.height <= 1 || fill.width == 0);
  if (state->graphs.capture(stream, CU_GRAPH_NODE_TYPE_MEMSET, fill)) return;
  state->memory.fill(translated([&] { return to_fill(fill, state->memory); }));
}

}  // namespace

#define BLOCKING(name, request, ...) \
  void name(__VA_ARGS__) {           \
    transfer(request, nullptr);      \
  }
#define PAIR(name, request, ...)                   \
  BLOCKING(name, request, __VA_ARGS__)             \
  void name##Async(__VA_ARGS__, CUstream stream) { \
    transfer(request, stream);                     \
  }
LOCKSTEP_TRANSFER_CALLS(BLOCKING, PAIR)

}  // namespace lockstep::engine::cpu::libcuda
