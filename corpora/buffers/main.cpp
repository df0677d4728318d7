// Kernels, copies and fills on plain memory, through calls that every build of ZLUDA has. No fill is of
// zeros, nor of four equal bytes, so one that writes too little or the wrong width shows.

#include <algorithm>
#include <numeric>

#include "corpora/buffers/parameters.h"
#include "corpora/common/gpu.h"
#include "corpora/common/program.h"

namespace lockstep::corpus::buffers {
namespace {

using Words = std::vector<uint32_t>;

constexpr size_t kWord = sizeof(uint32_t);
constexpr size_t kTableWords = size_t{kSide} * kPitch;

/// Zeroed, so that every byte that is read back is known.
struct Table : Buffer {
  explicit Table(size_t count) : Buffer(count * kWord), words(count) { CU(cuMemsetD32, address, 0, count); }

  void expect(const char* what, const Words& expected) const {
    Words actual(words);
    CU(cuMemcpyDtoH, actual.data(), address, words * kWord);
    report(what, checksum(actual), actual == expected);
  }

  size_t words;
};

void launch(CUfunction kernel, Extent grid, Extent block, unsigned shared_bytes, CUdeviceptr from,
            CUdeviceptr to) {
  void* parameters[] = {&from, &to};
  CU(cuLaunchKernel, kernel, grid.width, grid.height, 1, block.width, block.height, 1, shared_bytes, nullptr,
     parameters, nullptr);
}

void run_kernels(const Module& module) {
  Words packed(size_t{kSide} * kSide);
  uint32_t seed = 1;
  for (uint32_t& word : packed) word = seed = seed * 1664525 + 1013904223;
  const Table table(kTableWords);
  const CUDA_MEMCPY2D upload =
      describe_copy(Place::on_host(packed.data(), kSide * kWord),
                    Place::on_device(table.address, kPitch * kWord), kSide * kWord, kSide);
  CU(cuMemcpy2D, &upload);
  Words weights(kBins);
  std::iota(weights.begin(), weights.end(), 3);
  CU(cuMemcpyHtoD, module.variable("weights"), weights.data(), kBins * kWord);

  Words turned(kTableWords), sums(kSide), bins(kBins), diagonal(kSide);
  std::vector<CUdeviceptr> places(kSide);
  for (size_t y = 0; y < kSide; ++y) {
    for (size_t x = 0; x < kSide; ++x) {
      const uint32_t word = packed[y * kSide + x];
      turned[x * kPitch + y] = word;
      sums[y] += word;
      bins[word >> 28] += weights[word >> 28];
    }
    diagonal[y] = packed[y * kSide + y];
    places[y] = table.address + (y * kPitch + y) * kWord;
  }

  const auto check = [](const char* what, const Words& expected, const auto& compute) {
    const Table result(expected.size());
    compute(result.address);
    result.expect(what, expected);
  };
  check("a transpose in shared memory", turned, [&](CUdeviceptr to) {
    launch(module.kernel("transpose"), {kSide / kTile, kSide / kTile}, {kTile, kTile}, 0, table.address, to);
  });
  check("sums by shuffles", sums, [&](CUdeviceptr to) {
    launch(module.kernel("sum_rows"), {kSide, 1}, {kSide, 1}, 2 * kWord, table.address, to);
  });
  check("bins by atomics", bins, [&](CUdeviceptr to) {
    launch(module.kernel("weigh"), {kSide, 1}, {kSide, 1}, 0, table.address, to);
  });
  const Buffer pointers(kSide * sizeof(CUdeviceptr));
  CU(cuMemcpyHtoD, pointers.address, places.data(), kSide * sizeof(CUdeviceptr));
  check("words through pointers", diagonal, [&](CUdeviceptr to) {
    launch(module.kernel("gather"), {1, 1}, {kSide, 1}, 0, pointers.address, to);
  });
}

/// The fill of a rectangle is the last step but one, so that a shim which gets it wrong spoils nothing else.
void run_fills() {
  const Table table(kTableWords);
  Words expected(kTableWords);
  CU(cuMemsetD8, table.address + 1, 0x5a, 6);
  CU(cuMemsetD16, table.address + 10, 0x1234, 3);
  CU(cuMemsetD32, table.address + 5 * kWord, 0x89abcdef, 100);
  std::ranges::copy(Words{0x5a5a5a00, 0x005a5a5a, 0x12340000, 0x12341234}, expected.begin());
  std::fill_n(&expected[5], 100, 0x89abcdef);
  table.expect("fills of 1, 2 and 4 bytes", expected);

  constexpr size_t kCorner = 8 * kPitch + 4;
  CU(cuMemsetD2D32, table.address + kCorner * kWord, kPitch * kWord, 0x11223344, 48, 32);
  for (size_t row = 0; row < 32; ++row) std::fill_n(&expected[kCorner + row * kPitch], 48, 0x11223344);
  table.expect("a fill of a rectangle", expected);
}

void run(const Options& options) {
  const std::vector<char> kernels = read_module(options.at("--module"));
  driver = open_driver();
  const Context context(Context::Kind::own);
  const Module module(kernels);
  run_kernels(module);
  run_fills();
}

}  // namespace
}  // namespace lockstep::corpus::buffers

int main(int argc, char** argv) {
  using namespace lockstep::corpus;
  return run_program(argc, argv, {{"--module", beside_program("buffers.fatbin")}}, buffers::run);
}
