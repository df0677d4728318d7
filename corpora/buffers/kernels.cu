// Kernels on plain memory, in PTX that every build of ZLUDA takes.

#include "corpora/buffers/parameters.h"

using namespace lockstep::corpus::buffers;

extern "C" {

__constant__ uint32_t weights[kBins];

/// Blocks of kTile by kTile threads.
__global__ void transpose(const uint32_t* from, uint32_t* to) {
  __shared__ uint32_t tile[kTile][kTile + 1];
  const uint32_t left = blockIdx.x * kTile;
  const uint32_t top = blockIdx.y * kTile;
  tile[threadIdx.y][threadIdx.x] = from[(top + threadIdx.y) * kPitch + left + threadIdx.x];
  __syncthreads();
  to[(left + threadIdx.y) * kPitch + top + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

/// A block for each row, with a word of dynamic shared memory for each of its two warps.
__global__ void sum_rows(const uint32_t* table, uint32_t* sums) {
  extern __shared__ uint32_t partial[];
  uint32_t sum = table[blockIdx.x * kPitch + threadIdx.x];
  for (int distance = 16; distance != 0; distance /= 2) sum += __shfl_xor_sync(0xffffffff, sum, distance);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0] + partial[1];
}

__global__ void weigh(const uint32_t* table, uint32_t* bins) {
  const uint32_t bin = table[blockIdx.x * kPitch + threadIdx.x] >> 28;
  atomicAdd(&bins[bin], weights[bin]);
}

__global__ void gather(const uint32_t* const* places, uint32_t* to) {
  to[threadIdx.x] = *places[threadIdx.x];
}

}  // extern "C"
