#pragma once

// Arithmetic on colours. Every operation is exactly rounded, so every correct device gives the same bits.

namespace lockstep::corpus::upscaler {

__device__ inline float3 operator+(float3 a, float3 b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z};
}

__device__ inline float3 operator-(float3 a, float3 b) {
  return {a.x - b.x, a.y - b.y, a.z - b.z};
}

__device__ inline float3 operator*(float3 a, float scale) {
  return {a.x * scale, a.y * scale, a.z * scale};
}

__device__ inline float3 add_scaled(float3 sum, float3 a, float scale) {
  return {fmaf(a.x, scale, sum.x), fmaf(a.y, scale, sum.y), fmaf(a.z, scale, sum.z)};
}

__device__ inline float3 lowest(float3 a, float3 b) {
  return {fminf(a.x, b.x), fminf(a.y, b.y), fminf(a.z, b.z)};
}

__device__ inline float3 highest(float3 a, float3 b) {
  return {fmaxf(a.x, b.x), fmaxf(a.y, b.y), fmaxf(a.z, b.z)};
}

__device__ inline float mix(float from, float to, float share) {
  return fmaf(to - from, share, from);
}

__device__ inline float3 mix(float3 from, float3 to, float share) {
  return add_scaled(from, to - from, share);
}

__device__ inline float clamp01(float value) {
  return fminf(fmaxf(value, 0.0f), 1.0f);
}

__device__ inline float3 rgb(float4 texel) {
  return {texel.x, texel.y, texel.z};
}

__device__ inline float luma(float3 colour) {
  return fmaf(colour.x, 0.2126f, fmaf(colour.y, 0.7152f, colour.z * 0.0722f));
}

}  // namespace lockstep::corpus::upscaler
