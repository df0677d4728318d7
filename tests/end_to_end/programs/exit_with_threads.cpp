// main() returns while other threads are in the middle of their steps.

#include "tests/end_to_end/programs/support/concurrent.h"

void run() {
  count_on(10);
  static std::atomic<int> copies[3];
  for (std::atomic<int>& count : copies) {
    in_thread([&count, word = upload({7})] {
      // They fail once the driver has shut down.
      for (uint32_t value = 0; cu.cuMemcpyDtoH(&value, word, 4) == CUDA_SUCCESS; ++count) ::usleep(10);
    }).detach();
  }
  for (const std::atomic<int>& count : copies) {
    while (count < 5) std::this_thread::yield();
  }
}
