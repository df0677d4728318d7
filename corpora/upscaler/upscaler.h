#pragma once

#include <span>

#include "corpora/common/gpu.h"

namespace lockstep::corpus::upscaler {

/// Draws the scene at half size with a different jitter each frame, and gathers the frames at full size.
class Upscaler : Owner {
 public:
  /// Both sides of `size` are multiples of kBloomScale.
  Upscaler(const std::vector<char>& kernels, Extent size);

  /// The next frame as RGBA8, valid until the next call.
  std::span<const std::byte> next_frame();

 private:
  struct Stream : Owner {
    Stream() { CU(cuStreamCreate, &handle, CU_STREAM_NON_BLOCKING); }
    ~Stream() { driver.cuStreamDestroy(handle); }
    CUstream handle = nullptr;
  };

  struct Event : Owner {
    Event() { CU(cuEventCreate, &handle, CU_EVENT_DISABLE_TIMING); }
    ~Event() { driver.cuEventDestroy(handle); }
    CUevent handle = nullptr;
  };

  struct Pinned : Owner {
    explicit Pinned(size_t size) { CU(cuMemAllocHost, &bytes, size); }
    ~Pinned() { driver.cuMemFreeHost(bytes); }
    void* bytes = nullptr;
  };

  /// An image that one kernel writes and later ones sample.
  struct Target : Image {
    Target(Extent extent, CUarray_format format, unsigned channels, CUfilter_mode filter)
        : Image(extent, format, channels), sampler(resource(array), filter) {}
    Sampler sampler;
  };

  /// RGBA16F in pitched memory.
  struct BloomPlane : Buffer {
    explicit BloomPlane(Extent extent);
    Sampler sampler;
  };

  /// Where things lie in the one scratch allocation.
  struct Arena {
    explicit Arena(size_t pixels);
    size_t size = 0;
    size_t luma_total, exposure, network, features, hidden, answers;
  };

  void initialise();
  void render();

  template <class Block>
  void launch(const char* kernel, Extent grid, Extent threads, Block block) const;
  /// A thread for each pixel of `block.size`.
  template <class Block>
  void launch_tiles(const char* kernel, const Block& block) const;

  Extent size_;
  Extent drawn_;
  Extent bloom_size_;
  uint32_t frame_ = 0;

  Module module_;
  Stream compute_;
  Stream transfer_;
  Event rendered_;
  Pinned network_;
  Pinned readback_;
  Arena arena_;
  Buffer scratch_;
  Target colour_, motion_, depth_, dilated_, reprojected_, history_;
  Sampler normalized_history_;
  BloomPlane half_blurred_, bloom_;
  Image output_;
};

}  // namespace lockstep::corpus::upscaler
