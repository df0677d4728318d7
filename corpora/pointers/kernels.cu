// One small kernel for each way in which an address or a handle reaches the device.

#include "corpora/pointers/parameters.h"

using namespace lockstep::corpus;
using namespace lockstep::corpus::pointers;

using Operation = uint32_t (*)(uint32_t);

extern "C" {

__device__ uint32_t primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ uint32_t* fifth_prime = &primes[4];

__device__ __noinline__ uint32_t triple(uint32_t value) {
  return value * 3;
}

__device__ __noinline__ uint32_t square(uint32_t value) {
  return value * value;
}

__device__ Operation operations[2] = {triple, square};

__global__ void sum_range(const uint32_t* begin, const uint32_t* end, uint32_t* result) {
  uint32_t sum = 0;
#pragma unroll 1
  for (const uint32_t* at = begin; at < end; ++at) sum += *at;
  *result = sum;
}

/// Reads through `second` what it wrote through `first`, if they are aliases.
__global__ void write_then_read(volatile uint32_t* first, const volatile uint32_t* second, uint32_t* result) {
  *first = 1234;
  *result = *second + (first == second ? 1 : 0);
}

__global__ void sum_table(const uint32_t* const* table, uint32_t count, uint32_t* result) {
  uint32_t sum = 0;
#pragma unroll 1
  for (uint32_t index = 0; index < count; ++index) sum += *table[index];
  *result = sum;
}

__global__ void write_table(const uint32_t** table, const uint32_t* values, uint32_t stride) {
  table[threadIdx.x] = values + threadIdx.x * stride;
}

__global__ void read_fifth_prime(uint32_t* result) {
  *result = *fifth_prime;
}

__global__ void call_parameter(Operation operation, uint32_t value, uint32_t* result) {
  *result = operation(value);
}

__global__ void call_variable(uint32_t index, uint32_t value, uint32_t* result) {
  *result = operations[index](value);
}

__global__ void sum_packed(PackedSum p) {
  uint32_t sum = 0;
#pragma unroll 1
  for (uint32_t index = 0; index < p.count; ++index) sum += p.values[index];
  *p.result = sum;
}

/// `halves` holds a pointer, and is aligned to 4 bytes only.
__global__ void follow_halves(const uint32_t* halves, uint32_t* result) {
  *result = *reinterpret_cast<const uint32_t*>(uint64_t{halves[1]} << 32 | halves[0]);
}

__global__ void add_optional_bias(OptionalBias p) {
  *p.result = *p.value + (p.bias != nullptr ? *p.bias : 0);
}

__global__ void sample_and_multiply(HandleAndNumbers p) {
  p.results[0] = tex2D<uint32_t>(p.texture, p.column + 0.5f, 0.5f);
  p.results[1] = p.whole * 0x9e3779b97f4a7c15;
  p.results[2] = p.low_wide * 1000003;
  p.results[3] = p.low * 7;
}

__global__ void sample_table(const Texture* textures, uint32_t index, uint32_t* result) {
  *result = tex2D<uint32_t>(textures[index], 1.5f, 0.5f);
}

}  // extern "C"
