#include "corpora/upscaler/upscaler.h"

#include <bit>
#include <cstring>

#include "base/bytes.h"
#include "corpora/upscaler/network.h"
#include "corpora/upscaler/parameters.h"

namespace lockstep::corpus::upscaler {
namespace {

constexpr uint32_t kSceneSeed = 11;
constexpr size_t kHalf4Bytes = 8;
constexpr size_t kOutputBytes = 4;

size_t area(Extent extent) {
  return static_cast<size_t>(extent.width) * extent.height;
}

int blocks(int items, int per_block) {
  return static_cast<int>(ceil_div(items, per_block));
}

/// The Halton sequence, in [0, 1).
float halton(uint32_t index, uint32_t base) {
  float value = 0.0f;
  for (float digit = 1.0f; index != 0; index /= base) {
    digit /= static_cast<float>(base);
    value += digit * static_cast<float>(index % base);
  }
  return value;
}

CUDA_RESOURCE_DESC pitched_half4(const Buffer& buffer, Extent extent) {
  CUDA_RESOURCE_DESC source{};
  source.resType = CU_RESOURCE_TYPE_PITCH2D;
  source.res.pitch2D.devPtr = buffer.address;
  source.res.pitch2D.format = CU_AD_FORMAT_HALF;
  source.res.pitch2D.numChannels = 4;
  source.res.pitch2D.width = extent.width;
  source.res.pitch2D.height = extent.height;
  source.res.pitch2D.pitchInBytes = buffer.pitch;
  return source;
}

}  // namespace

Upscaler::BloomPlane::BloomPlane(Extent extent)
    : Buffer(extent.width * kHalf4Bytes, extent.height),
      sampler(pitched_half4(*this, extent), CU_TR_FILTER_MODE_LINEAR, CU_TRSF_NORMALIZED_COORDINATES) {}

Upscaler::Arena::Arena(size_t pixels) {
  const auto take = [&](size_t bytes) {
    const size_t offset = size;
    size += round_up(bytes, 256);
    return offset;
  };
  features = take(pixels * kFeatures * sizeof(uint16_t));
  hidden = take(pixels * kFeatures * sizeof(uint16_t));
  answers = take(pixels * kAnswers * sizeof(uint16_t));
  network = take(sizeof(Network));
  luma_total = take(sizeof(uint64_t));
  exposure = take(sizeof(float));
}

Upscaler::Upscaler(const std::vector<char>& kernels, Extent size)
    : size_(size),
      drawn_{size.width / kScale, size.height / kScale},
      bloom_size_{size.width / kBloomScale, size.height / kBloomScale},
      module_(kernels),
      network_(sizeof(Network)),
      readback_(area(size) * kOutputBytes),
      arena_(area(drawn_)),
      scratch_(arena_.size),
      colour_(drawn_, CU_AD_FORMAT_HALF, 4, CU_TR_FILTER_MODE_POINT),
      motion_(drawn_, CU_AD_FORMAT_HALF, 2, CU_TR_FILTER_MODE_POINT),
      depth_(drawn_, CU_AD_FORMAT_FLOAT, 1, CU_TR_FILTER_MODE_POINT),
      dilated_(drawn_, CU_AD_FORMAT_HALF, 2, CU_TR_FILTER_MODE_POINT),
      reprojected_(size, CU_AD_FORMAT_HALF, 4, CU_TR_FILTER_MODE_LINEAR),
      history_(size, CU_AD_FORMAT_HALF, 4, CU_TR_FILTER_MODE_LINEAR),
      normalized_history_(resource(history_.array), CU_TR_FILTER_MODE_LINEAR, CU_TRSF_NORMALIZED_COORDINATES),
      half_blurred_(bloom_size_),
      bloom_(bloom_size_),
      output_(size, CU_AD_FORMAT_UNORM_INT8X4, 4) {
  initialise();
}

void Upscaler::initialise() {
  CUstream stream = compute_.handle;
  // An array cannot be filled, so the empty history is copied from the arena.
  static_assert(kFeatures * sizeof(uint16_t) >= kScale * kScale * kHalf4Bytes);
  const size_t row_bytes = size_.width * kHalf4Bytes;
  const CUdeviceptr zeros = scratch_.address + arena_.features;
  CU(cuMemsetD2D32Async, zeros, row_bytes, 0, row_bytes / 4, size_.height, stream);
  const CUDA_MEMCPY2D clear =
      describe_copy(Place::on_device(zeros, row_bytes), Place::in(history_), row_bytes, size_.height);
  CU(cuMemcpy2DAsync, &clear, stream);

  store(network_.bytes, make_network());
  CU(cuMemcpyHtoDAsync, scratch_.address + arena_.network, network_.bytes, sizeof(Network), stream);
  CU(cuMemsetD32Async, scratch_.address + arena_.exposure, std::bit_cast<uint32_t>(1.0f), 1, stream);
}

template <class Block>
void Upscaler::launch(const char* kernel, Extent grid, Extent threads, Block block) const {
  size_t size = sizeof block;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &block, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  CU(cuLaunchKernel, module_.kernel(kernel), grid.width, grid.height, 1, threads.width, threads.height, 1, 0,
     compute_.handle, nullptr, extra);
}

template <class Block>
void Upscaler::launch_tiles(const char* kernel, const Block& block) const {
  launch(kernel, {blocks(block.size.width, kTile), blocks(block.size.height, kTile)}, {kTile, kTile}, block);
}

void Upscaler::render() {
  const CUdeviceptr base = scratch_.address;
  const CUdeviceptr total = base + arena_.luma_total;
  const CUdeviceptr exposure = base + arena_.exposure;
  const CUdeviceptr features = base + arena_.features;
  const CUdeviceptr hidden = base + arena_.hidden;
  const CUdeviceptr answers = base + arena_.answers;
  const CUdeviceptr network = base + arena_.network;
  const Texture colour = colour_.sampler.texture;
  const Texture depth = depth_.sampler.texture;
  const Texture dilated = dilated_.sampler.texture;
  const Texture reprojected = reprojected_.sampler.texture;
  const auto pixels = static_cast<uint32_t>(area(drawn_));
  const Jitter jitter{halton(frame_ % 16 + 1, 2) - 0.5f, halton(frame_ % 16 + 1, 3) - 0.5f};

  launch_tiles("draw_scene", DrawScene{colour_.surface, motion_.surface, depth_.surface, drawn_, jitter,
                                       static_cast<float>(frame_), kSceneSeed});
  CU(cuMemsetD8Async, total, 0, sizeof(uint64_t), compute_.handle);
  launch_tiles("measure_luma", MeasureLuma{colour, total, drawn_});
  launch("adapt_exposure", {1, 1}, {1, 1}, AdaptExposure{total, exposure, pixels, frame_ == 0 ? 1.0f : 0.1f});
  launch_tiles("dilate_motion", DilateMotion{depth, motion_.sampler.texture, dilated_.surface, drawn_});
  launch_tiles("reproject_history",
               ReprojectHistory{history_.sampler.texture, dilated, reprojected_.surface, size_});

  launch_tiles("gather_features",
               GatherFeatures{colour, depth, dilated, reprojected, features, drawn_, jitter});
  constexpr int kWarps = 4;
  const Extent layer_grid{blocks(static_cast<int>(pixels), kWarps * 16), 1};
  launch("dense_layer", layer_grid, {kWarps * 32, 1},
         DenseLayer{features, network + offsetof(Network, hidden_weights),
                    network + offsetof(Network, hidden_bias), hidden, pixels, kFeatures});
  launch("dense_layer", layer_grid, {kWarps * 32, 1},
         DenseLayer{hidden, network + offsetof(Network, answer_weights), 0, answers, pixels, kAnswers});
  launch_tiles("accumulate", Accumulate{colour, reprojected, answers, history_.surface, size_, jitter});

  const auto pitch = static_cast<uint32_t>(bloom_.pitch);
  const float step_x = 1.25f / static_cast<float>(bloom_size_.width);
  const float step_y = 1.25f / static_cast<float>(bloom_size_.height);
  launch_tiles("blur_bloom", BlurBloom{normalized_history_.texture, half_blurred_.address, pitch, 1.2f,
                                       bloom_size_, step_x, 0.0f});
  launch_tiles("blur_bloom", BlurBloom{half_blurred_.sampler.texture, bloom_.address, pitch, 0.0f,
                                       bloom_size_, 0.0f, step_y});
  launch_tiles("present", Present{history_.surface, bloom_.sampler.texture, exposure, output_.surface, size_,
                                  0.5f, 0.15f});
}

std::span<const std::byte> Upscaler::next_frame() {
  render();
  ++frame_;
  CU(cuEventRecord, rendered_.handle, compute_.handle);
  CU(cuStreamWaitEvent, transfer_.handle, rendered_.handle, 0);
  const size_t row_bytes = size_.width * kOutputBytes;
  const CUDA_MEMCPY2D copy =
      describe_copy(Place::in(output_), Place::on_host(readback_.bytes, row_bytes), row_bytes, size_.height);
  CU(cuMemcpy2DAsync, &copy, transfer_.handle);
  CU(cuStreamSynchronize, transfer_.handle);
  return {static_cast<const std::byte*>(readback_.bytes), row_bytes * size_.height};
}

}  // namespace lockstep::corpus::upscaler
