// Prints hardware.txt: runs every case on the system's CUDA driver, and prints the hash of each result.

#include "engine/driver/driver_engine.h"
#include "tests/cpu/conformance/case.h"

int main() {
  using namespace lockstep;
  try {
    const auto engine = engine::driver::create({});
    const engine::Description gpu = engine->describe();
    fmt::print("# {}, {}, driver {}\n", gpu.device, gpu.architecture, gpu.driver);
    for (const test::Case& test : test::all_cases()) {
      fmt::print("{:016x} {}\n", hash64(run(*engine, test)), test.name);
    }
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
