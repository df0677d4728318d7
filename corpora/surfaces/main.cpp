// Formatted stores to each kind of surface, and every route of a copy to and from an array.
// The expected values are NVIDIA's, whose stores do not round to nearest.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <numeric>

#include "corpora/common/gpu.h"
#include "corpora/common/program.h"

namespace lockstep::corpus::surfaces {
namespace {

using Words = std::array<uint32_t, 4>;
using Texels = std::vector<uint32_t>;

constexpr size_t kSide = 8;

Words floats(float red, float green, float blue, float alpha) {
  return std::bit_cast<Words>(std::array{red, green, blue, alpha});
}

Words integers(int32_t red, int32_t green, int32_t blue, int32_t alpha) {
  return std::bit_cast<Words>(std::array{red, green, blue, alpha});
}

constexpr uint32_t pack_1010102(uint32_t red, uint32_t green, uint32_t blue, uint32_t alpha) {
  return red | green << 10 | blue << 20 | alpha << 30;
}

/// Words that differ from one another in every field.
Texels pattern(size_t count, uint32_t seed) {
  Texels texels(count);
  for (uint32_t& texel : texels) texel = seed = seed * 1664525 + 1013904223;
  return texels;
}

void copy(const Place& from, const Place& to, size_t row_bytes, size_t rows) {
  const CUDA_MEMCPY2D description = describe_copy(from, to, row_bytes, rows);
  CU(cuMemcpy2D, &description);
}

/// A square image of kSide texels, each a T.
template <class T>
struct Square : Image {
  static constexpr size_t kRowBytes = kSide * sizeof(T);

  using Image::Image;
  /// Through cuArrayCreate, which takes no flag for surface use.
  Square(CUarray_format format, unsigned channels) : Image(create(format, channels)) {}

  void write(std::vector<T> texels) const {
    copy(Place::on_host(texels.data(), kRowBytes), Place::in(*this), kRowBytes, kSide);
  }

  std::vector<T> read() const {
    std::vector<T> texels(kSide * kSide);
    copy(Place::in(*this), Place::on_host(texels.data(), kRowBytes), kRowBytes, kSide);
    return texels;
  }

  static CUarray create(CUarray_format format, unsigned channels) {
    const CUDA_ARRAY_DESCRIPTOR descriptor{kSide, kSide, format, channels};
    CUarray made = nullptr;
    CU(cuArrayCreate, &made, &descriptor);
    return made;
  }
};

template <class... Parameters>
void launch(CUfunction kernel, unsigned side, Parameters... parameters) {
  void* addresses[] = {&parameters...};
  CU(cuLaunchKernel, kernel, side, 1, 1, side, 1, 1, 0, nullptr, addresses, nullptr);
  CU(cuCtxSynchronize);
}

void expect(const std::string& what, const Texels& actual, const Texels& expected) {
  report(what, checksum(actual), actual == expected);
}

void single_floats(const Module& module) {
  const Square<uint32_t> image({kSide, kSide}, CU_AD_FORMAT_FLOAT, 1);
  CUDA_RESOURCE_DESC described{};
  CU(cuSurfObjectGetResourceDesc, &described, image.surface);
  report("a surface names its array", "-",
         described.resType == CU_RESOURCE_TYPE_ARRAY && described.res.array.hArray == image.array);

  Texels expected(kSide * kSide, std::bit_cast<uint32_t>(0.25f));
  image.write(expected);
  CUfunction store = module.kernel("store_one");
  launch(store, 1, image.surface, 5, 3, 1.0f);
  expected[3 * kSide + 5] = std::bit_cast<uint32_t>(1.0f);
  expect("r32f store", image.read(), expected);

  constexpr int kPastEdge = kSide;
  launch(store, 1, image.surface, kPastEdge, 3, 2.0f);
  launch(store, 1, image.surface, 5, kPastEdge, 2.0f);
  launch(store, 1, image.surface, -1, 3, 2.0f);
  expect("r32f stores out of bounds are dropped", image.read(), expected);
}

/// Stores four words to one texel, which must become `texel` while all others stay.
template <class T>
void formatted_store(const Module& module, const std::string& name, CUarray_format format, unsigned channels,
                     const Words& words, T texel) {
  const Square<T> image(format, channels);
  std::vector<T> expected(kSide * kSide);
  std::iota(expected.begin(), expected.end(), T{1});
  image.write(expected);
  launch(module.kernel("store_four"), 1, image.surface, 1, 2, words);
  const std::vector<T> actual = image.read();
  expected[2 * kSide + 1] = texel;

  char hex[17];
  std::snprintf(hex, sizeof hex, "%0*llx", static_cast<int>(2 * sizeof(T)),
                static_cast<unsigned long long>(actual[2 * kSide + 1]));
  report(name + " store", hex, actual == expected);
}

void formatted_stores(const Module& module) {
  const Words quarters = floats(0.25f, 0.5f, 0.75f, 1.0f);
  formatted_store<uint32_t>(module, "rgba8 unorm", CU_AD_FORMAT_UNORM_INT8X4, 4, quarters, 0xff'bf'7f'40);
  formatted_store<uint32_t>(module, "rgba8 snorm", CU_AD_FORMAT_SNORM_INT8X4, 4,
                            floats(-1.0f, -0.5f, 0.5f, 1.0f), 0x7f'3f'c1'81);
  formatted_store<uint32_t>(module, "rgba8 uint", CU_AD_FORMAT_UNSIGNED_INT8, 4, integers(3, 64, 129, 255),
                            0xff'81'40'03);
  formatted_store<uint32_t>(module, "rgba8 sint", CU_AD_FORMAT_SIGNED_INT8, 4, integers(-128, -2, 65, 127),
                            0x7f'41'fe'80);
  formatted_store<uint16_t>(module, "r16f", CU_AD_FORMAT_HALF, 1, quarters, 0x3400);
  formatted_store<uint32_t>(module, "rg16f", CU_AD_FORMAT_HALF, 2, quarters, 0x3800'3400);
  formatted_store<uint64_t>(module, "rgba16f", CU_AD_FORMAT_HALF, 4, quarters, 0x3c00'3a00'3800'3400);
  formatted_store<uint32_t>(module, "rg16f, rounded toward zero,", CU_AD_FORMAT_HALF, 2,
                            floats(1.0f + 1.75f / 1024, 70000.0f, 0.0f, 0.0f), 0x7bff'3c01);
  formatted_store<uint32_t>(module, "rgb10a2", CU_AD_FORMAT_UNORM_INT_101010_2, 4,
                            floats(0.1234f, 0.501f, 0.8765f, 0.45f), pack_1010102(126, 512, 897, 1));
}

/// Stores 256 values from below the format's range to above it. Only the two ends are known beforehand.
void ramp(const Module& module, const std::string& name, CUarray_format format, float low, uint32_t lowest,
          uint32_t highest) {
  const Square<uint32_t> image(format, 4);
  launch(module.kernel("store_ramp"), kSide, image.surface, low - 0.06f, (1.12f - low) / (4 * kSide * kSide));
  const Texels texels = image.read();
  report(name + " ramp", checksum(texels), texels.front() == lowest && texels.back() == highest);
}

void packed_copies(const Module& module) {
  constexpr size_t kRowBytes = Square<uint32_t>::kRowBytes;
  const Square<uint32_t> image(CU_AD_FORMAT_UNORM_INT_101010_2, 4);
  Texels expected = pattern(kSide * kSide, 1);
  image.write(expected);
  expect("rgb10a2 from and to the host", image.read(), expected);

  constexpr size_t kWide = kSide + 3;
  Texels wide = pattern(kWide * kSide, 2);
  copy(Place::on_host(wide.data(), kWide * 4).at(2 * 4, 1), Place::in(image).at(3 * 4, 4), 4 * 4, 3);
  for (size_t row = 0; row < 3; ++row) {
    std::copy_n(&wide[(row + 1) * kWide + 2], 4, &expected[(row + 4) * kSide + 3]);
  }
  expect("rgb10a2 sub-rectangle with a pitch", image.read(), expected);

  launch(module.kernel("store_four"), 1, image.surface, 4, 5, floats(1.0f, 0.0f, 0.1234f, 1.0f));
  expected[5 * kSide + 4] = pack_1010102(1023, 0, 126, 3);
  expect("rgb10a2 store among copies", image.read(), expected);

  expected = pattern(kSide * kSide, 3);
  const Buffer tight(kRowBytes * kSide);
  copy(Place::on_host(expected.data(), kRowBytes), Place::on_device(tight.address, kRowBytes), kRowBytes,
       kSide);
  copy(Place::on_device(tight.address, kRowBytes), Place::in(image), kRowBytes, kSide);
  expect("rgb10a2 from device memory", image.read(), expected);

  const Buffer pitched(kRowBytes, kSide);
  Texels actual(kSide * kSide);
  copy(Place::in(image), Place::on_device(pitched.address, pitched.pitch), kRowBytes, kSide);
  copy(Place::on_device(pitched.address, pitched.pitch), Place::on_host(actual.data(), kRowBytes), kRowBytes,
       kSide);
  expect("rgb10a2 to pitched memory", actual, expected);

  const Square<uint32_t> other(CU_AD_FORMAT_UNORM_INT_101010_2, 4);
  copy(Place::in(image), Place::in(other), kRowBytes, kSide);
  expect("rgb10a2 from array to array", other.read(), expected);
}

/// Uploads a volume, and reads a box from inside it.
void volume_copies() {
  constexpr size_t kDepth = 4;
  const CUDA_ARRAY3D_DESCRIPTOR descriptor{
      kSide, kSide, kDepth, CU_AD_FORMAT_UNSIGNED_INT32, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUarray array = nullptr;
  CU(cuArray3DCreate, &array, &descriptor);
  const Image volume(array);

  const Texels texels = pattern(kSide * kSide * kDepth, 4);
  const CUDA_MEMCPY3D upload{.srcMemoryType = CU_MEMORYTYPE_HOST,
                             .srcHost = texels.data(),
                             .srcPitch = kSide * 4,
                             .srcHeight = kSide,
                             .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                             .dstArray = array,
                             .WidthInBytes = kSide * 4,
                             .Height = kSide,
                             .Depth = kDepth};
  CU(cuMemcpy3D, &upload);

  Texels box(5 * 3 * 2);
  const CUDA_MEMCPY3D readback{.srcXInBytes = 2 * 4,
                               .srcY = 4,
                               .srcZ = 1,
                               .srcMemoryType = CU_MEMORYTYPE_ARRAY,
                               .srcArray = array,
                               .dstMemoryType = CU_MEMORYTYPE_HOST,
                               .dstHost = box.data(),
                               .dstPitch = 5 * 4,
                               .dstHeight = 3,
                               .WidthInBytes = 5 * 4,
                               .Height = 3,
                               .Depth = 2};
  CU(cuMemcpy3D, &readback);
  Texels expected(box.size());
  for (size_t row = 0; row < 3 * 2; ++row) {
    std::copy_n(&texels[((row / 3 + 1) * kSide + row % 3 + 4) * kSide + 2], 5, &expected[row * 5]);
  }
  expect("a box from a volume", box, expected);
}

void run(const Options& options) {
  const std::vector<char> ptx = read_module(options.at("--module"));
  driver = open_driver();
  const Context context(Context::Kind::own);
  const Module module(ptx);
  single_floats(module);
  formatted_stores(module);
  ramp(module, "rgba8 unorm", CU_AD_FORMAT_UNORM_INT8X4, 0.0f, 0, 0xffffffff);
  ramp(module, "rgba8 snorm", CU_AD_FORMAT_SNORM_INT8X4, -1.0f, 0x81818181, 0x7f7f7f7f);
  ramp(module, "rgb10a2", CU_AD_FORMAT_UNORM_INT_101010_2, 0.0f, 0, 0xffffffff);
  packed_copies(module);
  volume_copies();
}

}  // namespace
}  // namespace lockstep::corpus::surfaces

int main(int argc, char** argv) {
  using namespace lockstep::corpus;
  return run_program(argc, argv, {{"--module", beside_program("surfaces.ptx")}}, surfaces::run);
}
