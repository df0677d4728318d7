// Slow host functions write the memory that the next copy reads: pinned on a stream, pageable in a graph.

#include <unistd.h>

#include "tests/end_to_end/programs/support/graph.h"

namespace {

void produce(void* word) {
  ::usleep(20000);
  *static_cast<uint32_t*>(word) += 5;
}

}  // namespace

void run() {
  CUstream stream = create_stream();
  uint32_t* pinned = nullptr;
  CU(cuMemHostAlloc, reinterpret_cast<void**>(&pinned), 4, 0);
  *pinned = 0;
  const CUdeviceptr words = upload({0, 0, 0, 0});
  CU(cuLaunchHostFunc, stream, produce, pinned);
  CU(cuMemcpyHtoDAsync, words, pinned, 4, stream);
  CU(
      cuStreamAddCallback, stream, [](CUstream, CUresult, void* word) { produce(word); }, pinned, 0);
  CU(cuMemcpyHtoDAsync, words + 4, pinned, 4, stream);
  CU(cuLaunchHostFunc, stream, produce, pinned);

  uint32_t pageable = 20;
  CUgraphExec executable = instantiate(capture(stream, [&] {
    CU(cuLaunchHostFunc, stream, produce, &pageable);
    CU(cuMemcpyHtoDAsync, words + 8, &pageable, 4, stream);
    CU(cuLaunchHostFunc, stream, produce, &pageable);
    CU(cuMemcpyHtoDAsync, words + 12, &pageable, 4, stream);
    CU(cuLaunchHostFunc, stream, produce, &pageable);
  }));
  CU(cuGraphLaunch, executable, stream);
  add(words, words, 4, 100, stream);
  EXPECT(download(words, 4) == Words{105, 110, 125, 130});
}
