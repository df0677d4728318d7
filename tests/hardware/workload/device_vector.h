#pragma once

// What the cuBLAS and cuFFT programs share.

#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

/// Zero means success in each of NVIDIA's libraries.
#define MUST(call) ((call) == 0 ? void() : (std::fputs("failed: " #call "\n", stderr), std::exit(1)))

/// `count` values in [-1, 1) on the device, the same in every run.
template <class T>
T* random_vector(size_t count) {
  static uint32_t state = 1;
  std::vector<T> values(count);
  for (T& value : values)
    value = static_cast<float>((state = state * 1664525 + 1013904223) >> 8) / 0x1p23F - 1;
  T* device = nullptr;
  MUST(cudaMalloc(&device, count * sizeof(T)));
  MUST(cudaMemcpy(device, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
  return device;
}

template <class T>
void show(const char* title, const T* device, size_t count) {
  std::vector<uint8_t> bytes(count * sizeof(T));
  MUST(cudaMemcpy(bytes.data(), device, bytes.size(), cudaMemcpyDeviceToHost));
  unsigned long long hash = 0xcbf29ce484222325;
  for (const uint8_t byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  std::printf("%s %016llx\n", title, hash);
}
