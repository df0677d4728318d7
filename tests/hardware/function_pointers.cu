// Built with -rdc=true, where a device function pointer is an absolute address that differs in every process.
// The program reads two from a variable, and hands them back as parameters and in a buffer.

#include <cstdint>
#include <cstdio>

using Operation = int (*)(int);

__device__ int triple(int value) {
  return 3 * value + 1;
}

__device__ int negate(int value) {
  return -value;
}

__device__ Operation operations[2] = {triple, negate};

__global__ void apply(Operation operation, int* values) {
  values[threadIdx.x] = operation(values[threadIdx.x] + threadIdx.x);
}

__global__ void apply_table(const Operation* table, int* values) {
  values[threadIdx.x] = table[threadIdx.x % 2](values[threadIdx.x]);
}

int main() {
  constexpr int count = 32;
  Operation pointers[2] = {};
  int results[count] = {};
  Operation* table = nullptr;
  int* values = nullptr;
  cudaMalloc(&table, sizeof pointers);
  cudaMalloc(&values, sizeof results);
  cudaMemset(values, 0, sizeof results);
  cudaMemcpyFromSymbol(pointers, operations, sizeof pointers);
  const auto address = reinterpret_cast<uintptr_t>(pointers[0]);
  std::fprintf(stderr, "triple is at %#zx\n", address);
  if (address >> 32 == 0) {
    std::fputs("that is not an absolute address, so this program would test nothing\n", stderr);
    return 1;
  }

  for (const Operation pointer : pointers) apply<<<1, count>>>(pointer, values);
  cudaMemcpy(table, pointers, sizeof pointers, cudaMemcpyHostToDevice);
  apply_table<<<1, count>>>(table, values);
  cudaMemcpy(results, values, sizeof results, cudaMemcpyDeviceToHost);
  for (const int result : results) std::printf("%d\n", result);
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
