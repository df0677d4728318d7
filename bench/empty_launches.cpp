// Launches a kernel that does nothing, and prints when the loop began and when the last launch had finished,
// in seconds of the monotonic clock.

#include <array>
#include <chrono>
#include <cstdio>
#include <string_view>

#include "corpora/common/gpu.h"
#include "corpora/common/program.h"

namespace {

using namespace lockstep::corpus;

// It has parameters, and one of them changes, so that no two launches are the same to the recorder.
constexpr std::string_view ptx = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry empty(.param .u64 data, .param .u32 index) { ret; }
)";

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void measure(const Options& options) {
  driver = open_driver();
  const Context context(Context::Kind::primary);
  const Module module({ptx.data(), ptx.data() + ptx.size() + 1});
  CUfunction kernel = module.kernel("empty");
  Buffer data(1024);

  const auto launch = [&](uint32_t count) {
    for (uint32_t index = 0; index < count; ++index) {
      std::array<void*, 2> parameters{&data.address, &index};
      CU(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters.data(), nullptr);
    }
    CU(cuStreamSynchronize, nullptr);
  };
  const auto count = static_cast<uint32_t>(std::stoul(options.at("--launches")));
  // The first launch loads the kernel, which belongs to start-up.
  launch(1);
  const double start = now();
  launch(count);
  std::printf("%.6f %.6f\n", start, now());
}

}  // namespace

int main(int argc, char** argv) {
  return run_program(argc, argv, {{"--launches", "100000"}}, measure);
}
