// Ten rounds of three steps, each with 256 KiB that do not compress. It then prints "half", waits for the end
// of its input, and makes more calls than the recorder's ring holds before it prints "done".

#include <algorithm>
#include <cstdio>
#include <random>

#include "tests/end_to_end/programs/support/concurrent.h"

void run() {
  std::mt19937 random(1);
  Words words(1 << 16);
  for (int round = 0; round < 10; ++round) {
    std::ranges::generate(words, std::ref(random));
    const CUdeviceptr buffer = upload(words);
    add(buffer, buffer, 1, 1);
    EXPECT(download(buffer, 1) == Words{words[0] + 1});
    CU(cuMemFree, buffer);
  }
  std::puts("half");
  std::fflush(stdout);
  while (std::getchar() != EOF) {
  }
  CUcontext context = nullptr;
  for (int call = 0; call < 70000; ++call) CU(cuCtxGetCurrent, &context);
  count_on(10);
  std::puts("done");
}
