// libFuzzer's entry points. `NAME_fuzzer --seeds FOLDER` writes the seeds there.

#include <cstdlib>

#include "base/file.h"
#include "tests/fuzz/harness.h"

using namespace lockstep;

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer declares them.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  if (*count != 3 || (*arguments)[1] != std::string_view("--seeds")) return 0;
  const std::filesystem::path folder = (*arguments)[2];
  size_t number = 0;
  for (const Bytes& seed : fuzz::make_seeds()) write_file(folder / fmt::format("seed-{}", ++number), seed);
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::attempt([&] { fuzz::test({data, size}); });
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
