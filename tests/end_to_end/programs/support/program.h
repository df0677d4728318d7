#pragma once

// What a test program is made of. It defines run(), which starts with the primary context of device 0
// current. It checks its own results, so it fails if recording changes them. It must launch add() at least
// once, on memory that it reads afterwards: a replay with a faulty add() has to find the fault.

#include <cstdint>
#include <vector>

#include "cuda/driver.h"

using namespace lockstep::cuda;

/// Calls a driver function, which must succeed. The program is skipped if the driver lacks it.
#define CU(function, ...) \
  (cu.function != nullptr ? check(#function, __LINE__, cu.function(__VA_ARGS__)) : skip("no " #function))
#define EXPECT(...) check(#__VA_ARGS__, __LINE__, (__VA_ARGS__) ? CUDA_SUCCESS : CUDA_ERROR_ASSERT)

using Words = std::vector<uint32_t>;

extern Driver cu;

void run();

void check(const char* what, int line, CUresult result);
[[noreturn]] void skip(const char* reason);
/// False on the CPU driver.
bool on_gpu();
int device_attribute(CUdevice_attribute attribute);

/// Loads PTX into the current context. The header that it lacks is added.
CUmodule load(const char* ptx, const char* target = "sm_75");
CUfunction kernel(CUmodule module, const char* name);
/// One block. `parameters` points to each value.
void launch(CUfunction function, unsigned threads, std::vector<void*> parameters, CUstream stream = nullptr);

/// The kernel add(to, from, amount) of the current context: thread i sets to[i] = from[i] + amount.
CUfunction add_kernel();
void add(CUdeviceptr to, CUdeviceptr from, unsigned count, uint32_t amount, CUstream stream = nullptr);

CUstream create_stream();
CUdeviceptr allocate(size_t words);
CUdeviceptr upload(const Words& words);
Words download(CUdeviceptr address, size_t count);
CUdeviceptr address_of(const void* pointer);

// Virtual memory, on device 0.

constexpr size_t granule = size_t{2} << 20;
CUdeviceptr reserve(size_t granules);
CUmemGenericAllocationHandle create_granule();
/// With access to read and write.
void map_granule(CUdeviceptr address, CUmemGenericAllocationHandle handle);

// Arrays of 32-bit words.

/// Copies between tightly packed words and a whole array.
void upload(CUarray array, const Words& words);
Words download(CUarray array);
CUDA_RESOURCE_DESC resource_of(CUarray array);
