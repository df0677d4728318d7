// A sum by float atomics, whose order, and so whose last bits, change from run to run.

#include <cstdio>

constexpr int sums = 64;

extern "C" __global__ void add_up(float* totals) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&totals[index % sums], 1.0F + static_cast<float>(index * 2654435761U >> 8) / (1 << 24));
}

int main() {
  float results[sums] = {};
  float* totals = nullptr;
  cudaMalloc(&totals, sizeof results);
  cudaMemset(totals, 0, sizeof results);
  add_up<<<4096, 256>>>(totals);
  cudaMemcpy(results, totals, sizeof results, cudaMemcpyDeviceToHost);
  std::printf("%.0f\n", results[0]);
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
