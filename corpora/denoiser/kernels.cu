// The kernels of one frame, in the order of their launches. Taps wrap around the image's edges.

#include <cuda_fp16.h>

#include "corpora/denoiser/parameters.h"

using namespace lockstep::corpus::denoiser;

namespace {

__device__ unsigned own_pixel() {
  return blockIdx.x * kThreads + threadIdx.x;
}

__device__ unsigned beside(unsigned pixel, int right, int down) {
  return (pixel + kPixels + down * kWidth + right) % kPixels;
}

template <class T = __half>
__device__ T read(const void* tensor, unsigned index) {
  return static_cast<const T*>(tensor)[index];
}

template <class T>
__device__ void write(const Block& block, T value) {
  reinterpret_cast<T*>(block.output)[own_pixel()] = value;
}

__device__ float widen(const void* tensor, unsigned index) {
  return __half2float(read(tensor, index));
}

__device__ uint8_t to_e4m3(float value) {
  uint16_t pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
  return static_cast<uint8_t>(pair);
}

__device__ float from_e4m3(const void* tensor, unsigned index) {
  uint32_t pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(uint16_t{read<uint8_t>(tensor, index)}));
  return __half2float(__ushort_as_half(static_cast<uint16_t>(pair)));
}

}  // namespace

/// A noisy ramp, with one firefly that moves.
extern "C" __global__ void draw_samples(Block block) {
  const unsigned pixel = own_pixel();
  unsigned hash = (pixel + block.frame * kPixels) * 0x9e3779b1u;
  hash = (hash ^ hash >> 15) * 0x85ebca6bu;
  const float value = static_cast<float>(pixel % kWidth + (hash >> 26)) * (1.0f / 128);
  write(block, __float2half(pixel == 10 * kWidth + 7 * block.frame ? 12000.0f : value));
}

extern "C" __global__ void convolve(Block block) {
  float sum = 0;
  for (int tap = 0; tap < kWeights; ++tap) {
    sum = fmaf(widen(block.input, beside(own_pixel(), tap % 3 - 1, tap / 3 - 1)), widen(block.second, tap),
               sum);
  }
  write(block, __float2half(sum));
}

/// Divides by the mean of convolve's weights, which each block finds once.
extern "C" __global__ void normalise(Block block) {
  __shared__ float total;
  __shared__ float count;
  if (threadIdx.x == 0) {
    float sum = 0;
    for (int tap = 0; tap < kWeights; ++tap) sum += widen(block.second, tap);
    total = sum;
    count = kWeights;
  }
  __syncthreads();
  write(block, __float2half(widen(block.input, own_pixel()) * count / total));
}

/// The firefly overflows f16 here, and .satfinite makes 448 of the infinity.
extern "C" __global__ void quantise(Block block) {
  write(block, to_e4m3(__half2float(__hmul_rn(read(block.input, own_pixel()), __float2half(4)))));
}

extern "C" __global__ void fp8_layer(Block block) {
  const float far = from_e4m3(block.input, beside(own_pixel(), block.stride, 0));
  write(block, to_e4m3(fmaf(from_e4m3(block.input, own_pixel()), 0.75f, far * 0.25f)));
}

/// Takes one of eight neighbours from the history. The dice are the low bits of 7×7 other pixels, so the
/// smallest difference spreads.
extern "C" __global__ void resample_history(Block block) {
  const int stride = block.stride;
  unsigned dice = 0;
  for (int tap = 0; tap < 49; ++tap) {
    dice += read<uint16_t>(block.input, beside(own_pixel(), (tap % 7 - 3) * stride, (tap / 7 - 3) * stride));
  }
  write(block, read(block.input, beside(own_pixel(), dice % 4, dice / 4 % 2)));
}

extern "C" __global__ void accumulate(Block block) {
  const float sample = from_e4m3(block.input, own_pixel());
  write(block, __float2half(fmaf(widen(block.second, own_pixel()), 0.5f, sample * (1.0f / 72))));
}

/// A weighted mean of one sample. Where the albedo is nearly black, the weight is an f16 denormal.
extern "C" __global__ void shade(Block block) {
  const __half albedo = read(block.second, own_pixel());
  const __half weight = __hmul_rn(albedo, albedo);
  const __half sum = __hmul_rn(__hmul_rn(read(block.input, own_pixel()), albedo), weight);
  write(block, __float2half(__half2float(sum) / __half2float(weight)));
}

/// Saturating makes black of a NaN.
extern "C" __global__ void present(Block block) {
  const unsigned pixel = own_pixel();
  const unsigned grey = __float2uint_rn(__saturatef(widen(block.input, pixel)) * 255);
  surf2Dwrite(grey * 0x010101u | 0xff000000u, block.output, pixel % kWidth * 4, pixel / kWidth);
}
