// A harness without libFuzzer: it runs the files that it is given, or else its seeds, and fails unless it
// accepts them all. Seeds that are refused would leave a fuzzer at the parser's door.

#include "base/file.h"
#include "tests/fuzz/harness.h"

using namespace lockstep;

int main(int count, char** arguments) try {
  std::vector<Bytes> inputs = count == 1 ? fuzz::make_seeds() : std::vector<Bytes>();
  for (int nth = 1; nth < count; ++nth) inputs.push_back(read_file(arguments[nth]));
  size_t accepted = 0;
  for (size_t nth = 0; nth < inputs.size(); ++nth) {
    try {
      fuzz::test(inputs[nth]);
      ++accepted;
    } catch (const Error& error) {
      fmt::print("input {} is refused: {}\n", nth + 1, error.what());
    }
  }
  fmt::print("{} of {} inputs are accepted\n", accepted, inputs.size());
  return accepted != 0 && accepted == inputs.size() ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
