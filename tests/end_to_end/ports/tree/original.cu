// What tree_test.py records. Its ports are this text with HIP's names.
#include <cuda_bf16.h>
#include <stdint.h>

__constant__ float gain[2];

namespace image {
template <int Step>
__global__ void shift(float4* data) {
  data[threadIdx.x].x += Step;
}
}  // namespace image

__global__ void narrow(__nv_bfloat16* out, const float4* in) {
  out[threadIdx.x] = __float2bfloat16(in[threadIdx.x].x * gain[1]);
}

extern "C" __global__ void count(uint32_t* out) {
  out[threadIdx.x] = threadIdx.x + 1;
}

void launch(float4* data) {
  image::shift<3><<<1, 64>>>(data);
}
