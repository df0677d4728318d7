// A stream writes single words, and waits for one that is there already.

#include "tests/end_to_end/programs/support/program.h"

void run() {
  CUstream stream = create_stream();
  const CUdeviceptr words = allocate(6);
  CU(cuStreamWriteValue32, stream, words, 1, 0);
  CU(cuStreamWriteValue64, stream, words + 8, 0x3'0000'0002, 0);
  CU(cuStreamSynchronize, stream);
  CU(cuStreamWaitValue32, stream, words, 1, CU_STREAM_WAIT_VALUE_EQ);
  CUstreamBatchMemOpParams batch[] = {
      {{CU_STREAM_MEM_OP_WAIT_VALUE_64, words + 8, 5, CU_STREAM_WAIT_VALUE_GEQ}},
      {{CU_STREAM_MEM_OP_WRITE_VALUE_32, words + 4, 4}},
      {{CU_STREAM_MEM_OP_WRITE_VALUE_64, words + 16, 0x6'0000'0005}}};
  CU(cuStreamBatchMemOp, stream, 3, batch, 0);
  add(words, words, 6, 10, stream);
  EXPECT(download(words, 6) == Words{11, 14, 12, 13, 15, 16});
}
