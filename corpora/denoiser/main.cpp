// A small denoiser with what the planted faults need: weights that are replaced at the same address, f16
// denormals, infinities on their way into e4m3, and a history in which a difference spreads.

#include <algorithm>
#include <array>
#include <optional>

#include "corpora/common/gpu.h"
#include "corpora/common/program.h"
#include "corpora/denoiser/parameters.h"

namespace lockstep::corpus::denoiser {
namespace {

constexpr uint32_t kFrames = 8;
constexpr uint32_t kFrameOfNewWeights = 5;

// As bits of f16.
using Weights = std::array<uint16_t, kWeights>;
constexpr Weights kSoft{0x2c00, 0x3000, 0x2c00, 0x3000, 0x3400, 0x3000, 0x2c00, 0x3000, 0x2c00};
constexpr Weights kSharp{0, 0x2c00, 0, 0x2c00, 0x3400, 0x2c00, 0, 0x2c00, 0};
constexpr uint16_t kWhite = 0x3c00;
constexpr uint16_t kNearlyBlack = 0x1400;  // 2^-10

struct Tensor : Buffer {
  explicit Tensor(size_t element_bytes = 2) : Buffer(kPixels * element_bytes) {
    CU(cuMemsetD8, address, 0, kPixels * element_bytes);
  }
};

class Denoiser {
 public:
  explicit Denoiser(const std::vector<char>& kernels) : module_(kernels) {
    std::vector<uint16_t> albedo(kPixels, kWhite);
    std::fill_n(&albedo[40 * kWidth], 2 * kWidth, kNearlyBlack);
    CU(cuMemcpyHtoD, albedo_.address, albedo.data(), albedo.size() * sizeof(uint16_t));
  }

  /// Frees the old weights first. Returns where the new ones lie.
  CUdeviceptr load(const Weights& weights) {
    weights_.emplace(sizeof weights);
    CU(cuMemcpyHtoD, weights_->address, weights.data(), sizeof weights);
    return weights_->address;
  }

  std::vector<uint32_t> draw(uint32_t frame) {
    const auto launch = [&](const char* kernel, CUdeviceptr input, CUdeviceptr second, uint64_t output,
                            uint32_t stride = 0) {
      Block block{input, second, output, frame, stride};
      void* parameters[] = {&block};
      CU(cuLaunchKernel, module_.kernel(kernel), kPixels / kThreads, 1, 1, kThreads, 1, 1, 0, nullptr,
         parameters, nullptr);
    };
    launch("draw_samples", 0, 0, samples_.address);
    launch("convolve", samples_.address, weights_->address, filtered_.address);
    launch("normalise", filtered_.address, weights_->address, normalised_.address);
    launch("quantise", normalised_.address, 0, codes_.address);
    launch("fp8_layer", codes_.address, 0, hidden_.address, 1);
    launch("fp8_layer", hidden_.address, 0, answers_.address, kWidth);
    launch("resample_history", history_.address, 0, resampled_.address, frame % 2 == 0 ? 7 : 1);
    launch("accumulate", answers_.address, resampled_.address, history_.address);
    launch("shade", history_.address, albedo_.address, shaded_.address);
    launch("present", shaded_.address, 0, picture_.surface);

    std::vector<uint32_t> pixels(kPixels);
    constexpr size_t row_bytes = kWidth * sizeof(uint32_t);
    const CUDA_MEMCPY2D copy =
        describe_copy(Place::in(picture_), Place::on_host(pixels.data(), row_bytes), row_bytes, kHeight);
    CU(cuMemcpy2D, &copy);
    return pixels;
  }

 private:
  Module module_;
  Tensor samples_, filtered_, normalised_, resampled_, history_, albedo_, shaded_;
  Tensor codes_{1}, hidden_{1}, answers_{1};
  Image picture_{{kWidth, kHeight}, CU_AD_FORMAT_UNSIGNED_INT8, 4};
  std::optional<Buffer> weights_;
};

void run(const Options& options) {
  const std::vector<char> kernels = read_module(options.at("--module"));
  driver = open_driver();
  const Context context(Context::Kind::own);
  Denoiser denoiser(kernels);
  const CUdeviceptr first_weights = denoiser.load(kSoft);
  for (uint32_t frame = 1; frame <= kFrames; ++frame) {
    if (frame == kFrameOfNewWeights) {
      const bool reused = denoiser.load(kSharp) == first_weights;
      report("new weights", reused ? "same address" : "another address", reused);
    }
    const std::vector<uint32_t> pixels = denoiser.draw(frame);
    report("frame " + std::to_string(frame), checksum(pixels), pixels.back() >> 24 == 0xff);
  }
}

}  // namespace
}  // namespace lockstep::corpus::denoiser

int main(int argc, char** argv) {
  using namespace lockstep::corpus;
  return run_program(argc, argv, {{"--module", beside_program("denoiser.fatbin")}}, denoiser::run);
}
