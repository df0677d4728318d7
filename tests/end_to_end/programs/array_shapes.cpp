// 3D, layered and cube arrays, and each level of a mipmap of each, keep what is copied to them.

#include <numeric>

#include "tests/end_to_end/programs/support/program.h"

namespace {

void round_trip(CUarray array) {
  Words words = download(array);
  std::iota(words.begin(), words.end(), 1);
  upload(array, words);
  EXPECT(download(array) == words);
}

}  // namespace

void run() {
  constexpr CUarray_format format = CU_AD_FORMAT_UNSIGNED_INT32;
  const CUDA_ARRAY3D_DESCRIPTOR shapes[] = {
      {5, 2, 4, format, 1},
      {5, 0, 3, format, 1, CUDA_ARRAY3D_LAYERED},
      {4, 3, 2, format, 1, CUDA_ARRAY3D_LAYERED},
      {4, 4, 6, format, 1, CUDA_ARRAY3D_CUBEMAP},
      {4, 4, 12, format, 1, CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED}};
  for (const CUDA_ARRAY3D_DESCRIPTOR& shape : shapes) {
    CUarray array = nullptr;
    CU(cuArray3DCreate, &array, &shape);
    round_trip(array);
    CU(cuArrayDestroy, array);

    CUmipmappedArray mipmap = nullptr;
    CU(cuMipmappedArrayCreate, &mipmap, &shape, 3);
    for (unsigned level = 0; level < 3; ++level) {
      CU(cuMipmappedArrayGetLevel, &array, mipmap, level);
      round_trip(array);
    }
    CU(cuMipmappedArrayDestroy, mipmap);
  }
  const CUdeviceptr word = upload({1});
  add(word, word, 1, 1);
  EXPECT(download(word, 1) == Words{2});
}
