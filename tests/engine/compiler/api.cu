// Uses each part of the device API. Built by nvcc it gave api.lockstep, and the tests hold this same file
// against that, as it is and with HIP's names:
//
//   nvcc -std=c++17 -gencode arch=compute_89,code=compute_89 api.cu -o api
//   lockstep record -o api.lockstep -- ./api          (`./api all` tries every half and bf16)

#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <stdint.h>

#include <cfloat>
#include <cmath>
#include <cstdio>
#include <type_traits>
#include <vector>

namespace cg = cooperative_groups;

constexpr int kMostResults = 48;
constexpr unsigned long long kAllLanes = 0xffffffff;

/// Each thread's results, as words.
struct Results {
  __device__ explicit Results(uint32_t* all) : next(all + cg::this_grid().thread_rank() * kMostResults) {}

  template <class... T>
  __device__ void add(T... values) {
    (add_one(values), ...);
  }

  template <class T>
  __device__ void add_one(T value) {
    uint32_t words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof(T));
    for (const uint32_t word : words) *next++ = word;
  }

  uint32_t* next;
};

__device__ int thread_number() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

template <class T>
__global__ void arithmetic(const T* in, uint32_t* out) {
  const T a = in[thread_number()], b = in[thread_number() ^ 1], c = in[thread_number() ^ 7];
  Results results(out);
  T sum = a;
  sum += c;
  results.add(sum, a - b, b * c, a / b, -a, a * b + c, __habs(a), __hmax(a, b), __hmin(a, c));
  results.add(a < b, a <= c, a == b, __hgt(a, b), __hgeu(a, c), __hisnan(a), __hisinf(a) != 0);
  results.add(static_cast<float>(a), T(static_cast<float>(a) * 1.7f), T(thread_number() * 37));
  results.add(hceil(a), hfloor(a), htrunc(a), hrint(a));
}

template <class T>
__global__ void functions(const T* in, uint32_t* out) {
  const T a = in[thread_number()];
  Results(out).add(hsqrt(a), hrsqrt(a), hrcp(a), hexp(a), hexp2(a), hexp10(a), hlog(a), hlog2(a), hlog10(a),
                   hsin(a), hcos(a));
}

template <class Pair>
__global__ void pairs(const Pair* in, uint32_t* out) {
  const Pair a = in[thread_number() / 2], b = in[thread_number() / 2 ^ 1], c = in[thread_number() / 2 ^ 7];
  Results results(out);
  results.add(a + c, __hsub2(a, b), b * c, __h2div(a, b), __hneg2(a), __habs2(b), __hfma2(a, b, c));
  results.add(__hlt2(a, b), __hge2(a, c), __hbeq2(a, a), __hblt2(a, b), h2floor(a));
  results.add(__low2float(a), __high2float(b), __lowhigh2highlow(a), a.y);
}

__global__ void half_conversions(const __half* in, uint32_t* out) {
  const __half a = in[thread_number()], b = in[thread_number() ^ 1];
  const float x = __half2float(a) * 1.37f;
  Results results(out);
  results.add(__float2half(x), __float2half_rz(x), __float2half_ru(x), __float2half_rd(x));
  results.add(__floats2half2_rn(x, -x), __half22float2(__halves2half2(a, b)), __half_as_ushort(b));
  results.add(__half2int_rz(a), __int2half_rn(thread_number() * 37), __hfma(a, b, a), __hadd_sat(a, b));
}

/// HIP's functions of these names ignore the rounding.
__global__ void half_roundings(const __half* in, uint32_t* out) {
  const __half a = in[thread_number()];
  Results(out).add(__half2int_rn(a), __half2int_rd(a), __half2uint_ru(a), __half2ll_rn(a),
                   __int2half_ru(thread_number() * 37));
}

static __global__ void vectors(const float4* in, uint32_t* out, uchar2 offset) {
  const float4 a = __ldg(&in[thread_number() / 4]);
  const int3 b = make_int3(a.x * 9, a.y * 9, offset.y);
  const dim3 block = blockDim;
  Results(out).add(a, b, make_uchar4(b.x, b.y, offset.x, block.x), make_double2(a.z, a.w));
}

namespace {

__constant__ float scale = 0.75f;

__global__ void maths(const float* in, uint32_t* out) {
  const float a = in[thread_number()] * scale, b = in[thread_number() ^ 1];
  const int n = __float2int_rn(a * 1000);
  Results results(out);
  results.add(a * b + 1, expf(a), __expf(a), std::sqrt(std::fabs(a)), rsqrtf(fabsf(b)), tanhf(a), powf(3, b));
  results.add(sin(static_cast<double>(a)), fmaxf(a, -FLT_MAX), min(a, b), max(n, 3), __saturatef(a), a / b);
  results.add(a * static_cast<float>(M_PI), fminf(a, INFINITY), std::isnan(a), std::is_same_v<int32_t, int>);
  results.add(__popc(n), __clz(n), __brev(n), __byte_perm(n, 77, 0x4120), __mul24(n, 3), __umulhi(n, n));
}

}  // namespace

__global__ void __launch_bounds__(64) warps(const float* in, uint32_t* out) {
  extern __shared__ float exchanged[];
  const float a = in[thread_number()];
  Results results(out);
  results.add(__shfl_sync(kAllLanes, a, 5), __shfl_up_sync(kAllLanes, a, 3, 8), warpSize);
  results.add(__shfl_down_sync(kAllLanes, static_cast<double>(a), 2), __shfl_xor_sync(kAllLanes, a, 9, 16));
  results.add(static_cast<uint32_t>(__ballot_sync(kAllLanes, a > 0)), __any_sync(kAllLanes, a > 3),
              __all_sync(kAllLanes, a < 3.9f), static_cast<uint32_t>(__match_any_sync(kAllLanes, int(a))));

  const cg::thread_block block = cg::this_thread_block();
  const cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
  exchanged[block.thread_rank()] = a;
  cg::sync(block);
  results.add(exchanged[block.size() - 1 - block.thread_rank()], __syncthreads_count(a > 0));
  results.add(tile.shfl(a, 1), tile.shfl_down(a, 1), tile.shfl_xor(a, 4), tile.any(a > 3),
              static_cast<uint32_t>(tile.thread_rank()), static_cast<uint32_t>(tile.meta_group_rank()));
}

__global__ void atomics(const float* in, uint32_t* out) {
  const int n = in[thread_number()] * 4;
  atomicAdd(&out[0], n);
  atomicMax(reinterpret_cast<int*>(&out[1]), n);
  atomicXor(&out[2], n * 77);
  atomicInc(&out[3], 50);
  atomicAdd(reinterpret_cast<float*>(&out[4]), static_cast<float>(n));
  atomicAdd(reinterpret_cast<unsigned long long*>(&out[6]), 1ull << 31);
}

__global__ void images(cudaTextureObject_t line, cudaTextureObject_t picture, cudaSurfaceObject_t surface,
                       uint32_t* out) {
  const int x = threadIdx.x % 8, y = threadIdx.x / 8;
  Results results(out);
  results.add(tex1Dfetch<float>(line, threadIdx.x), tex2D<float4>(picture, x * 0.9f, y * 1.1f));
  results.add(tex2DLod<float4>(picture, x * 0.7f, y, 0), tex2Dgather<float4>(picture, x * 0.7f, y + 0.3f, 1));
  uchar2 texel;
  surf2Dread(&texel, surface, x * 2, y);
  results.add(texel);
  surf2Dwrite(make_uchar2(texel.y + x, texel.x + y), surface, x * 2, y);
}

template <class T>
T* upload(const std::vector<T>& values) {
  T* copy = nullptr;
  cudaMalloc(&copy, values.size() * sizeof(T));
  cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return copy;
}

template <class T>
cudaResourceDesc picture_of(const void* texels, unsigned flags) {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaMallocArray(&resource.res.array.array, &format, 8, 8, flags);
  cudaMemcpy2DToArray(resource.res.array.array, 0, 0, texels, 8 * sizeof(T), 8 * sizeof(T), 8,
                      cudaMemcpyHostToDevice);
  return resource;
}

int main(int argc, char**) {
  const int count = argc > 1 ? 65536 : 128, blocks = count / 64;
  std::vector<float> floats(count * 2);
  std::vector<__half> halves(count);
  std::vector<__nv_bfloat16> bfloats(count);
  uint32_t seed = 1;
  for (float& value : floats) value = ((seed = seed * 1664525 + 1013904223) >> 8) * 0x1p-21f - 4;
  for (int i = 0; i < count; ++i) {
    const auto bits = static_cast<unsigned short>(i * 40503);
    halves[i] = argc > 1 ? __ushort_as_half(bits) : __half(floats[i]);
    bfloats[i] = argc > 1 ? __ushort_as_bfloat16(bits) : __nv_bfloat16(floats[i]);
  }
  float* f = upload(floats);
  __half* h = upload(halves);
  __nv_bfloat16* b = upload(bfloats);
  const auto out = [&] { return upload(std::vector<uint32_t>(count * kMostResults)); };

  arithmetic<<<blocks, 64>>>(h, out());
  arithmetic<<<blocks, 64>>>(b, out());
  functions<<<blocks, 64>>>(h, out());
  functions<<<blocks, 64>>>(b, out());
  pairs<<<blocks, 64>>>(reinterpret_cast<__half2*>(h), out());
  pairs<<<blocks, 64>>>(reinterpret_cast<__nv_bfloat162*>(b), out());
  half_conversions<<<blocks, 64>>>(h, out());
  half_roundings<<<blocks, 64>>>(h, out());
  vectors<<<2, 64>>>(reinterpret_cast<float4*>(f), out(), make_uchar2(3, 4));
  maths<<<2, 64>>>(f, out());
  warps<<<2, 64, 64 * sizeof(float)>>>(f, out());
  atomics<<<2, 64>>>(f, out());

  cudaResourceDesc linear{cudaResourceTypeLinear};
  linear.res.linear = {f, cudaCreateChannelDesc<float>(), 64 * sizeof(float)};
  const cudaResourceDesc sampled = picture_of<float4>(floats.data(), cudaArrayTextureGather);
  const cudaResourceDesc stored = picture_of<uchar2>(floats.data(), cudaArraySurfaceLoadStore);
  cudaTextureDesc sampler{{cudaAddressModeClamp, cudaAddressModeClamp}};
  cudaTextureObject_t line = 0, picture = 0;
  cudaSurfaceObject_t surface = 0;
  cudaCreateTextureObject(&line, &linear, &sampler, nullptr);
  sampler.filterMode = cudaFilterModeLinear;
  cudaCreateTextureObject(&picture, &sampled, &sampler, nullptr);
  cudaCreateSurfaceObject(&surface, &stored);
  images<<<1, 64>>>(line, picture, surface, out());

  cudaDeviceSynchronize();
  const cudaError_t error = cudaGetLastError();
  std::printf("%s\n", cudaGetErrorString(error));
  return error != cudaSuccess;
}
