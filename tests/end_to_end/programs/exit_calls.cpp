// Work goes on after main(): in an exit handler, and in the destructors of statics made before and after the
// driver started. NVIDIA's has shut down by the time of the earlier one.

#include "tests/end_to_end/programs/support/concurrent.h"

namespace {

CUdeviceptr word = 0;

struct Early {
  ~Early() {
    if (word == 0) return;
    const CUresult result = cu.cuMemsetD32(word, 5, 1);
    EXPECT(result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED);
    cu.cuMemFree(word);
  }
} early;

struct Late {
  ~Late() { EXPECT(download(word, 1) == Words{11}); }
};

}  // namespace

void run() {
  word = upload({1});
  static CUfunction function = add_kernel();
  static const Late late;
  std::atexit([] {
    uint32_t amount = 10;
    launch(function, 1, {&word, &word, &amount});
  });
}
