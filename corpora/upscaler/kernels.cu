// The kernels of one frame, in the order of their launches.

#include <cuda_fp16.h>

#include "corpora/upscaler/parameters.h"
#include "corpora/upscaler/scene.cuh"

using namespace lockstep::corpus;
using namespace lockstep::corpus::upscaler;

namespace {

/// Sets the thread's pixel, and says whether the image has it.
__device__ bool locate(Extent size, int& x, int& y) {
  x = blockIdx.x * kTile + threadIdx.x;
  y = blockIdx.y * kTile + threadIdx.y;
  return x < size.width && y < size.height;
}

__device__ float centre(int pixel) {
  return static_cast<float>(pixel) + 0.5f;
}

/// Reads by integer coordinates. They are clamped here, because the texture unit gives 0 past the edge.
__device__ float4 fetch(Texture texture, Extent size, int x, int y) {
  float4 texel;
  asm("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
      : "=f"(texel.x), "=f"(texel.y), "=f"(texel.z), "=f"(texel.w)
      : "l"(texture), "r"(min(max(x, 0), size.width - 1)), "r"(min(max(y, 0), size.height - 1)));
  return texel;
}

/// A formatted store: the hardware converts to the surface's format.
__device__ void store(Surface surface, int x, int y, float3 colour, float alpha) {
  asm volatile("sust.p.2d.v4.b32.zero [%0, {%1, %2}], {%3, %4, %5, %6};" ::"l"(surface), "r"(x), "r"(y),
               "r"(__float_as_uint(colour.x)), "r"(__float_as_uint(colour.y)), "r"(__float_as_uint(colour.z)),
               "r"(__float_as_uint(alpha)));
}

__device__ uint32_t pack_halves(float low, float high) {
  return __half_as_ushort(__float2half_rn(low)) | uint32_t{__half_as_ushort(__float2half_rn(high))} << 16;
}

__device__ float unpack_half(uint32_t pair, int which) {
  return __half2float(__ushort_as_half(static_cast<unsigned short>(pair >> which * 16)));
}

/// Brightness in [0, 1).
__device__ float compressed_luma(float3 colour) {
  const float value = luma(colour);
  return value / (value + 1.0f);
}

/// Catmull-Rom along one axis as three taps: the linear filter merges the middle two of its four.
struct CubicTaps {
  float position[3];
  float weight[3];
};

__device__ CubicTaps cubic_taps(float position) {
  const float first = floorf(position - 0.5f) + 0.5f;
  const float t = position - first;
  const float before = t * fmaf(t, fmaf(t, -0.5f, 1.0f), -0.5f);
  const float second = t * fmaf(t, fmaf(t, -1.5f, 2.0f), 0.5f);
  const float after = t * t * fmaf(t, 0.5f, -0.5f);
  const float middle = 1.0f - before - after;
  return {{first - 1.0f, first + second / middle, first + 2.0f}, {before, middle, after}};
}

/// A filmic curve, then a gamma of 2.
__device__ float tone(float light) {
  return sqrtf(clamp01(light * fmaf(light, 2.51f, 0.03f) / fmaf(light, fmaf(light, 2.43f, 0.59f), 0.14f)));
}

}  // namespace

extern "C" __global__ void draw_scene(DrawScene p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  const float height = static_cast<float>(p.size.height);
  const float across = fmaf(static_cast<float>(p.size.width), -0.5f, centre(x) + p.jitter.x);
  const Sample sample = scene(across / height, (centre(y) + p.jitter.y) / height, p.time, p.seed);
  const float back = height * -kScale;
  store(p.colour, x, y, sample.colour, 1.0f);
  store(p.motion, x, y, {sample.velocity.x * back, sample.velocity.y * back, 0.0f}, 0.0f);
  surf2Dwrite(sample.depth, p.depth, x * sizeof(float), y);
}

/// Sums in integers, so that the order of the blocks does not matter.
extern "C" __global__ void measure_luma(MeasureLuma p) {
  constexpr int kWarps = kTile * kTile / 32;
  __shared__ uint32_t warp_sums[kWarps];
  int x, y;
  uint32_t sum = 0;
  if (locate(p.size, x, y)) sum = static_cast<uint32_t>(luma(rgb(fetch(p.colour, p.size, x, y))) * 256.0f);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);

  const uint32_t thread = threadIdx.y * kTile + threadIdx.x;
  if (thread % 32 == 0) warp_sums[thread / 32] = sum;
  __syncthreads();
  if (thread != 0) return;
  for (int warp = 1; warp < kWarps; ++warp) sum += warp_sums[warp];
  atomicAdd(p.total, sum);
}

extern "C" __global__ void adapt_exposure(AdaptExposure p) {
  const float mean = static_cast<float>(*p.total) / (static_cast<float>(p.pixels) * 256.0f);
  *p.exposure = mix(*p.exposure, 0.2f / (mean + 0.01f), p.rate);
}

/// Gives each pixel the motion of its nearest neighbour in depth, so that an edge moves with what is in
/// front.
extern "C" __global__ void dilate_motion(DilateMotion p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  float nearest = fetch(p.depth, p.size, x, y).x;
  int2 from{x, y};
  for (int row = y - 1; row <= y + 1; ++row) {
    for (int column = x - 1; column <= x + 1; ++column) {
      const float depth = fetch(p.depth, p.size, column, row).x;
      if (depth < nearest) {
        nearest = depth;
        from = {column, row};
      }
    }
  }
  store(p.dilated, x, y, rgb(fetch(p.motion, p.size, from.x, from.y)), 0.0f);
}

extern "C" __global__ void reproject_history(ReprojectHistory p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  const float4 motion = tex2D<float4>(p.motion, centre(x) / kScale, centre(y) / kScale);
  const float2 then{centre(x) + motion.x, centre(y) + motion.y};
  const CubicTaps columns = cubic_taps(then.x);
  const CubicTaps rows = cubic_taps(then.y);

  float3 colour{};
  float weight = 0.0f;
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) {
      const float4 texel = tex2D<float4>(p.history, columns.position[column], rows.position[row]);
      colour = add_scaled(colour, rgb(texel), columns.weight[column] * rows.weight[row]);
      if (row == 1 && column == 1) weight = texel.w;
    }
  }
  const bool was_seen = then.x > 0.0f && then.y > 0.0f && then.x < p.size.width && then.y < p.size.height;
  store(p.reprojected, x, y, highest(colour, {}), was_seen ? weight : 0.0f);
}

extern "C" __global__ void gather_features(GatherFeatures p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  float features[kFeatures];
  features[kLowestLuma] = 1.0f;
  features[kHighestLuma] = 0.0f;
  for (int tap = 0; tap < 9; ++tap) {
    const float value = compressed_luma(rgb(fetch(p.colour, p.size, x + tap % 3 - 1, y + tap / 3 - 1)));
    features[kLuma + tap] = value;
    features[kLowestLuma] = fminf(features[kLowestLuma], value);
    features[kHighestLuma] = fmaxf(features[kHighestLuma], value);
  }
  const float4 history =
      tex2D<float4>(p.reprojected, (centre(x) + p.jitter.x) * kScale, (centre(y) + p.jitter.y) * kScale);
  const float4 motion = fetch(p.motion, p.size, x, y);
  const float4 colour = fetch(p.colour, p.size, x, y);
  features[kHistoryLuma] = compressed_luma(rgb(history));
  features[kHistoryWeight] = history.w;
  features[kSpeed] = sqrtf(fmaf(motion.x, motion.x, motion.y * motion.y));
  features[kDepthStep] = fabsf(fetch(p.depth, p.size, x + 1, y).x - fetch(p.depth, p.size, x - 1, y).x);
  features[kSaturation] = clamp01(fabsf(colour.x - colour.z));

  uint32_t* row = p.features + (static_cast<size_t>(y) * p.size.width + x) * (kFeatures / 2);
  for (int pair = 0; pair < kFeatures / 2; ++pair) {
    row[pair] = pack_halves(features[pair * 2], features[pair * 2 + 1]);
  }
}

/// output = max(input × weights + bias, 0) with f16 accumulators. A warp takes 16 rows.
extern "C" __global__ void dense_layer(DenseLayer p) {
  constexpr uint32_t kPairs = kFeatures / 2;
  const uint32_t group = threadIdx.x % 32 / 4;
  const uint32_t member = threadIdx.x % 4;
  const uint32_t upper = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 16 + group;
  const uint32_t lower = upper + 8;
  const auto input = [&](uint32_t row, uint32_t pair) {
    return row < p.rows ? p.input[row * kPairs + pair] : 0u;
  };
  const uint32_t a[4] = {input(upper, member), input(lower, member), input(upper, member + 4),
                         input(lower, member + 4)};

#pragma unroll 1
  for (uint32_t first = 0; first < p.outputs; first += 8) {
    const uint32_t* weights = p.weights + (first + group) * kPairs + member;
    const uint32_t pair = first / 2 + member;
    const uint32_t bias = p.bias != nullptr ? p.bias[pair] : 0u;
    uint32_t sums[2];
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%8, %8};"
        : "=r"(sums[0]), "=r"(sums[1])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(weights[0]), "r"(weights[4]), "r"(bias));
    for (uint32_t& sum : sums) asm("max.f16x2 %0, %0, %1;" : "+r"(sum) : "r"(0u));
    if (upper < p.rows) p.output[upper * (p.outputs / 2) + pair] = sums[0];
    if (lower < p.rows) p.output[lower * (p.outputs / 2) + pair] = sums[1];
  }
}

/// Adds this frame's samples to the history, each by its nearness to the output pixel.
extern "C" __global__ void accumulate(Accumulate p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  const Extent drawn{p.size.width / kScale, p.size.height / kScale};
  const int2 own{x / kScale, y / kScale};
  const uint32_t answers = p.answers[(static_cast<size_t>(own.y) * drawn.width + own.x) * (kAnswers / 2)];
  const float distrust = clamp01(unpack_half(answers, kDistrust));
  const float4 history = fetch(p.reprojected, p.size, x, y);
  const float kept = fminf(history.w, 5.0f) * (1.0f - distrust);
  // A narrow filter resolves detail, but leaves holes that only history can fill.
  const float narrowness = fmaf(clamp01(unpack_half(answers, kDetail)), clamp01(kept) * 2.5f, 1.6f);

  float3 sum{};
  float3 low{65504.0f, 65504.0f, 65504.0f};
  float3 high{};
  float weight = 0.0f;
  for (int row = own.y - 1; row <= own.y + 1; ++row) {
    for (int column = own.x - 1; column <= own.x + 1; ++column) {
      const float3 colour = rgb(fetch(p.colour, drawn, column, row));
      const float dx = centre(column) + p.jitter.x - centre(x) / kScale;
      const float dy = centre(row) + p.jitter.y - centre(y) / kScale;
      const float falloff = 1.0f / fmaf(fmaf(dx, dx, dy * dy), narrowness, 1.0f);
      const float nearness = (falloff * falloff) * (falloff * falloff);
      sum = add_scaled(sum, colour, nearness);
      weight += nearness;
      low = lowest(low, colour);
      high = highest(high, colour);
    }
  }
  sum = add_scaled(sum, lowest(highest(rgb(history), low), high), kept);
  weight += kept;
  store(p.history, x, y, sum * (1.0f / weight), weight);
}

/// One direction of a blur of what is brighter than the threshold, into pitched memory.
extern "C" __global__ void blur_bloom(BlurBloom p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  const float u = centre(x) / p.size.width;
  const float v = centre(y) / p.size.height;
  float3 sum{};
  for (int tap = -4; tap <= 4; ++tap) {
    const float3 colour = rgb(tex2D<float4>(p.source, fmaf(tap, p.step_x, u), fmaf(tap, p.step_y, v)));
    const float3 excess = highest(colour - float3{p.threshold, p.threshold, p.threshold}, {});
    sum = add_scaled(sum, excess, static_cast<float>(5 - abs(tap)) * 0.04f);
  }
  reinterpret_cast<uint2*>(p.target + static_cast<size_t>(y) * p.pitch)[x] = {pack_halves(sum.x, sum.y),
                                                                              pack_halves(sum.z, 1.0f)};
}

extern "C" __global__ void present(Present p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  const auto at = [&](int dx, int dy) { return rgb(fetch(p.history, p.size, x + dx, y + dy)); };
  const float3 middle = at(0, 0);
  const float3 around = (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1)) * 0.25f;
  const float3 sharp = highest(add_scaled(middle, middle - around, p.sharpness), middle * 0.8f);
  const float3 bloom = rgb(tex2D<float4>(p.bloom, centre(x) / p.size.width, centre(y) / p.size.height));
  const float3 light = add_scaled(sharp, bloom, p.bloom_strength) * *p.exposure;
  store(p.output, x, y, {tone(light.x), tone(light.y), tone(light.z)}, 1.0f);
}
