// One kernel whose work depends on the architecture, as CUB's does, and one whose work does not.

#include <cstdio>

#if __CUDA_ARCH__ == 900
constexpr int tile = 4;
#else
constexpr int tile = 2;
#endif

__device__ int offset = 5;

extern "C" __global__ void squares(int* values) {
  values[threadIdx.x] = threadIdx.x * threadIdx.x + offset;
}

extern "C" __global__ void sum_tiles(const int* values, int* sums) {
  sums[threadIdx.x] = 0;
  for (int i = 0; i < tile; ++i) sums[threadIdx.x] += values[threadIdx.x * tile + i];
}

int main() {
  int *values, *sums, last = 0;
  cudaMalloc(&values, 128 * sizeof(int));
  cudaMalloc(&sums, 32 * sizeof(int));
  squares<<<1, 128>>>(values);
  sum_tiles<<<1, 32>>>(values, sums);
  cudaMemcpy(&last, sums + 31, sizeof last, cudaMemcpyDeviceToHost);
  std::printf("%d\n", last);
}
