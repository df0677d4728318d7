// Launches the kernels k0, k1, … of a module once each on one buffer, and reads that back.

#include <array>

#include "corpora/common/gpu.h"
#include "corpora/common/program.h"

namespace {

using namespace lockstep::corpus;

void launch_all(const Options& options) {
  driver = open_driver();
  const Context context(Context::Kind::primary);
  const Module module(read_module(options.at("--module")));
  std::array<uint32_t, 32> values{};
  Buffer data(sizeof values);
  std::array<void*, 1> parameters{&data.address};
  for (size_t nth = 0; nth < std::stoul(options.at("--kernels")); ++nth) {
    CUfunction kernel = module.kernel(("k" + std::to_string(nth)).c_str());
    CU(cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, parameters.data(), nullptr);
  }
  CU(cuMemcpyDtoH, values.data(), data.address, sizeof values);
}

}  // namespace

int main(int argc, char** argv) {
  return run_program(argc, argv, {{"--module", "module.ptx"}, {"--kernels", "1"}}, launch_all);
}
