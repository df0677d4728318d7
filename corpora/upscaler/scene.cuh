#pragma once

// A balloon over a mountain lake at sunset. The picture is one unit high, with y down and x = 0 in the
// middle. Each layer slides at its own speed, so its motion is known exactly.

#include "colour.cuh"

namespace lockstep::corpus::upscaler {

constexpr float kShore = 0.68f;
constexpr float kSunX = 0.3f;
constexpr float kSunY = 0.36f;
constexpr float kSkySpeed = 0.0002f;

struct Sample {
  float3 colour;
  float2 velocity;  ///< In picture heights a frame.
  float depth;
};

/// In [0, 1).
__device__ inline float random(int cell, uint32_t seed) {
  uint32_t bits = (static_cast<uint32_t>(cell) + seed * 0x632be5abu) * 0x9e3779b1u;
  bits = (bits ^ (bits >> 15)) * 0x85ebca6bu;
  return static_cast<float>((bits ^ (bits >> 13)) >> 8) * 0x1p-24f;
}

__device__ inline float smooth(float value) {
  const float t = clamp01(value);
  return t * t * fmaf(t, -2.0f, 3.0f);
}

/// Like a cosine of period 1.
__device__ inline float wave(float phase) {
  return fmaf(smooth(fabsf(fmaf(phase - floorf(phase), 2.0f, -1.0f))), 2.0f, -1.0f);
}

__device__ inline float noise(float x, uint32_t seed) {
  const float cell = floorf(x);
  const int index = static_cast<int>(cell);
  return mix(random(index, seed), random(index + 1, seed), x - cell);
}

__device__ inline float skyline(float x, uint32_t seed) {
  float height = 0.0f;
  float amplitude = 0.55f;
#pragma unroll 1
  for (uint32_t octave = 0; octave < 5; ++octave) {
    height = fmaf(noise(x, seed + octave), amplitude, height);
    x = fmaf(x, 2.13f, 0.37f);
    amplitude *= 0.47f;
  }
  return height;
}

__device__ inline float3 sky(float x, float y, uint32_t seed) {
  float3 colour = mix(float3{0.015f, 0.035f, 0.17f}, float3{0.42f, 0.12f, 0.26f}, smooth(y * 3.0f));
  colour = mix(colour, float3{1.5f, 0.52f, 0.13f}, smooth(fmaf(y, 3.0f, -0.55f)));

  const float band = skyline(fmaf(y, 19.0f, noise(x * 2.6f, seed) * 0.9f), seed + 40);
  const float cloud = smooth(fmaf(band, 5.0f, -2.7f)) * smooth(noise(fmaf(x, 1.7f, y * 9.0f), seed + 50));
  colour = mix(colour, float3{1.3f, 0.42f, 0.3f}, cloud * clamp01(y * 2.4f));

  const float distance2 = fmaf(x - kSunX, x - kSunX, (y - kSunY) * (y - kSunY));
  if (distance2 < 0.003f) return {7.0f, 4.6f, 1.9f};
  return add_scaled(colour, float3{1.6f, 0.7f, 0.2f}, 1.0f / fmaf(distance2, 130.0f, 1.0f));
}

/// Whether a row of firs covers the point `above` their roots.
__device__ inline bool firs(float x, float above, uint32_t seed) {
  const float cell = floorf(x * 34.0f);
  const float height = fmaf(random(static_cast<int>(cell), seed), 0.075f, 0.005f);
  const float from_trunk = fabsf(fmaf(x, 34.0f, -cell) - 0.5f);
  return from_trunk * height * 1.7f < (height - above) * fmaf(wave(above * 75.0f), 0.18f, 0.82f);
}

__device__ inline Sample landscape(float x, float y, float time, uint32_t seed) {
#pragma unroll 1
  for (uint32_t ridge = 0; ridge < 4; ++ridge) {
    const float far = static_cast<float>(ridge) * (1.0f / 3.0f);
    const float speed = mix(0.0031f, 0.0004f, far);
    const float along = fmaf(time, speed, x);
    const float crest = skyline(fmaf(along, mix(2.2f, 3.6f, far), 7.0f), seed + ridge * 8);
    const float above = kShore - y - fmaf(crest, mix(0.08f, 0.3f, far), mix(-0.025f, 0.1f, far));
    if (above < 0.0f || (ridge == 0 && firs(along, above, seed))) {
      const float3 rock = mix(float3{0.004f, 0.008f, 0.02f}, float3{0.2f, 0.075f, 0.19f}, far * far);
      const float mist = clamp01(-above * 4.5f) * far * 0.6f;
      return {mix(rock, float3{0.75f, 0.27f, 0.24f}, mist), {-speed, 0.0f}, mix(0.3f, 0.9f, far)};
    }
  }
  return {sky(fmaf(time, kSkySpeed, x), y, seed), {-kSkySpeed, 0.0f}, 1.0f};
}

/// Paints a striped balloon, if it covers the point. Later calls lie in front.
__device__ inline void balloon(Sample& sample, float x, float y, float time, float2 start, float radius) {
  const float2 velocity{radius * 0.021f, radius * -0.004f};
  const float u = (x - fmaf(time, velocity.x, start.x)) / radius;
  const float v = (y - fmaf(time, velocity.y, start.y)) / radius;
  if (v <= -1.0f || v > 1.78f || fabsf(u) > 1.0f) return;

  float3 colour{0.03f, 0.012f, 0.01f};
  if (v < 1.3f) {
    const float half_width = v < 0.55f ? sqrtf(fmaf(-v, v, 1.0f)) : fmaf(v, -0.82f, 1.286f);
    if (fabsf(u) >= half_width) return;
    const float across = u / half_width;
    const bool red = wave(across * fmaf(across * across, 0.75f, 1.5f)) > 0.0f;
    const float light = fmaf(smooth(fmaf(across, 0.5f, 0.45f)), 0.85f, 0.16f);
    colour = (red ? float3{0.85f, 0.05f, 0.04f} : float3{1.25f, 0.9f, 0.55f}) * light;
    colour = add_scaled(colour, float3{1.6f, 0.6f, 0.08f}, smooth(fmaf(v, 1.6f, -1.2f)));
  } else {
    const bool rope = fabsf(fabsf(u) - fmaf(v, -0.3f, 0.59f)) < 0.02f;
    if (v < 1.56f ? !rope : fabsf(u) > 0.14f) return;
  }
  sample = {colour, velocity, 0.25f - radius};
}

__device__ inline Sample scene(float x, float y, float time, uint32_t seed) {
  const float out = y - kShore;
  const bool lake = out > 0.0f;
  float ripple = 0.0f;
  if (lake) {
    ripple = wave(fmaf(time, 0.02f, 3.4f / (out + 0.11f)) + noise(x * 7.0f, seed + 60) * 0.8f);
    x = fmaf(ripple * out, 0.045f, x);
    y = fmaf(out, -1.45f, kShore) + ripple * out * 0.03f;
  }
  Sample sample = landscape(x, y, time, seed);
  balloon(sample, x, y, time, {0.6f, 0.19f}, 0.04f);
  balloon(sample, x, y, time, {-0.38f, 0.25f}, 0.125f);
  if (lake) {
    const float reflectance = fmaf(ripple, 0.04f, fmaf(out, -0.9f, 0.6f));
    sample.colour = add_scaled(float3{0.004f, 0.014f, 0.04f}, sample.colour, reflectance);
    sample.velocity.y /= -1.45f;
  }
  return sample;
}

}  // namespace lockstep::corpus::upscaler
