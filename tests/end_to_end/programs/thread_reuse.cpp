// Threads free each other's memory, and load and unload modules, so addresses and handles come back on
// another thread with another meaning.

#include <string>

#include "tests/end_to_end/programs/support/concurrent.h"

namespace {

std::atomic<CUdeviceptr> left_over = 0;

void work(uint32_t thread) {
  for (uint32_t round = 0; round < 6; ++round) {
    const uint32_t value = thread * 100 + round;
    const std::string ptx =
        ".visible .entry put(.param .u64 to) { .reg .u64 t; ld.param.u64 t, [to];"
        "st.global.u32 [t], " +
        std::to_string(value) + "; ret; }";
    CUmodule module = load(ptx.c_str());
    CUdeviceptr word = allocate(1 + thread);
    launch(kernel(module, "put"), 1, {&word});
    add(word, word, 1, 1);
    EXPECT(download(word, 1) == Words{value + 1});
    CU(cuModuleUnload, module);
    if (const CUdeviceptr other = left_over.exchange(word); other != 0) CU(cuMemFree, other);
  }
}

}  // namespace

void run() {
  std::vector<std::jthread> threads(4);
  for (uint32_t thread = 0; thread < threads.size(); ++thread)
    threads[thread] = in_thread([=] { work(thread); });
}
