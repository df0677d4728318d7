// While a capture forks and joins, the program allocates as PyTorch does, and runs work on another stream.

#include "tests/end_to_end/programs/support/graph.h"

void run() {
  CUstream stream = create_stream(), branch = create_stream(), other = nullptr;
  CU(cuStreamCreate, &other, CU_STREAM_NON_BLOCKING);
  CUevent fork = create_event(), join = create_event();
  const CUdeviceptr total = allocate(2);
  add_kernel();

  CUdeviceptr scratch = 0;
  CUgraph graph = capture(stream, [&] {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CU(cuThreadExchangeStreamCaptureMode, &mode);
    scratch = allocate(4);
    CU(cuThreadExchangeStreamCaptureMode, &mode);
    // The first steps of the whole run.
    CU(cuMemsetD32Async, total, 1, 2, other);
    add(total, total, 1, 1, other);

    CU(cuEventRecord, fork, stream);
    CU(cuStreamWaitEvent, branch, fork, 0);
    CU(cuMemsetD32Async, scratch + 8, 5, 2, branch);
    add(scratch, total, 2, 10, stream);
    CU(cuEventRecord, join, branch);
    CU(cuStreamWaitEvent, stream, join, 0);
    CU(cuMemcpyDtoDAsync, total, scratch, 8, stream);
  });
  CU(cuStreamSynchronize, other);
  EXPECT(download(total, 2) == Words{2, 1});

  CUgraphExec executable = instantiate(graph);
  for (int round = 0; round < 3; ++round) launch_and_wait(executable, stream);
  EXPECT(download(scratch, 4) == Words{32, 31, 5, 5});

  // What a capture forbids is still refused, and the recording goes on behind the ruined capture.
  CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  add(total, total, 2, 1000, stream);
  EXPECT(cu.cuMemAlloc(&scratch, 4) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT(cu.cuStreamEndCapture(stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  add(total, total, 2, 100, stream);
  EXPECT(download(total, 2) == Words{132, 131});
}
