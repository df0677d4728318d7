// Batches of copies between the host, buffers and an array.

#include "tests/end_to_end/programs/support/program.h"

void run() {
  CUstream stream = create_stream();
  const Words source{1, 2};
  const CUdeviceptr words = allocate(4);
  CUdeviceptr to[] = {words, words + 8};
  CUdeviceptr from[] = {address_of(source.data()), upload({3, 4})};
  size_t sizes[] = {8, 8};
  size_t first = 0;
  CUmemcpyAttributes attributes{CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  CU(cuMemcpyBatchAsync, to, from, sizes, 2, &attributes, &first, 1, stream);
  add(words, words, 4, 10, stream);

  const CUDA_ARRAY_DESCRIPTOR shape{3, 2, CU_AD_FORMAT_UNSIGNED_INT32, 1};
  CUarray array = nullptr;
  CU(cuArrayCreate, &array, &shape);
  const auto linear = [](CUdeviceptr address) {
    return CUmemcpy3DOperand{CU_MEMCPY_OPERAND_TYPE_POINTER, {.ptr = {address}}};
  };
  const auto column = [&](size_t x) {
    return CUmemcpy3DOperand{CU_MEMCPY_OPERAND_TYPE_ARRAY, {.array = {array, {x}}}};
  };
  CUDA_MEMCPY3D_BATCH_OP boxes[] = {
      {linear(words), column(1), {2, 2, 1}, CU_MEMCPY_SRC_ACCESS_ORDER_STREAM},
      {linear(from[0]), column(0), {1, 2, 1}, CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL}};
  CU(cuMemcpy3DBatchAsync, 2, boxes, 0, stream);
  EXPECT(download(array) == Words{1, 11, 12, 2, 13, 14});
}
