#include "tests/end_to_end/programs/support/program.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

Driver cu;

namespace {

constexpr CUmemLocation first_device{CU_MEM_LOCATION_TYPE_DEVICE, 0};

/// faulty/add.ptx differs from it in one instruction.
constexpr const char* add_ptx = R"(
.visible .entry add(.param .u64 to, .param .u64 from, .param .u32 amount) {
  .reg .u32 i, v, a; .reg .u64 t, f;
  ld.param.u64 t, [to]; ld.param.u64 f, [from]; ld.param.u32 a, [amount];
  mov.u32 i, %tid.x; mad.wide.u32 t, i, 4, t; mad.wide.u32 f, i, 4, f;
  ld.global.u32 v, [f]; add.u32 v, v, a; st.global.u32 [t], v;
  ret;
})";

/// From or to the host, whose end is left for the caller.
CUDA_MEMCPY3D whole(CUarray array) {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  CU(cuArray3DGetDescriptor, &shape, array);
  CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_HOST, .dstMemoryType = CU_MEMORYTYPE_HOST};
  copy.srcPitch = copy.dstPitch = copy.WidthInBytes = shape.Width * 4;
  copy.srcHeight = copy.dstHeight = copy.Height = std::max<size_t>(shape.Height, 1);
  copy.Depth = std::max<size_t>(shape.Depth, 1);
  return copy;
}

}  // namespace

void check(const char* what, int line, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* reason = "it is false";
  if (result != CUDA_ERROR_ASSERT) cu.cuGetErrorString(result, &reason);
  std::fprintf(stderr, "line %d: %s: %s\n", line, what, reason);
  std::_Exit(1);
}

void skip(const char* reason) {
  std::fprintf(stderr, "%s\n", reason);
  std::_Exit(77);
}

bool on_gpu() {
  char name[64] = {};
  CU(cuDeviceGetName, name, sizeof name - 1, 0);
  return std::string(name) != "Lockstep CPU";
}

int device_attribute(CUdevice_attribute attribute) {
  int value = 0;
  CU(cuDeviceGetAttribute, &value, attribute, 0);
  return value;
}

CUmodule load(const char* ptx, const char* target) {
  const std::string text = std::string(".version 8.0\n.target ") + target + "\n.address_size 64\n" + ptx;
  CUmodule module = nullptr;
  CU(cuModuleLoadData, &module, text.c_str());
  return module;
}

CUfunction kernel(CUmodule module, const char* name) {
  CUfunction function = nullptr;
  CU(cuModuleGetFunction, &function, module, name);
  return function;
}

void launch(CUfunction function, unsigned threads, std::vector<void*> parameters, CUstream stream) {
  CU(cuLaunchKernel, function, 1, 1, 1, threads, 1, 1, 0, stream, parameters.data(), nullptr);
}

CUfunction add_kernel() {
  static std::mutex mutex;
  static std::map<CUcontext, CUfunction> kernels;
  CUcontext context = nullptr;
  CU(cuCtxGetCurrent, &context);
  const std::lock_guard lock(mutex);
  CUfunction& function = kernels[context];
  if (function == nullptr) function = kernel(load(add_ptx), "add");
  return function;
}

void add(CUdeviceptr to, CUdeviceptr from, unsigned count, uint32_t amount, CUstream stream) {
  launch(add_kernel(), count, {&to, &from, &amount}, stream);
}

CUstream create_stream() {
  CUstream stream = nullptr;
  CU(cuStreamCreate, &stream, CU_STREAM_DEFAULT);
  return stream;
}

CUdeviceptr allocate(size_t words) {
  CUdeviceptr address = 0;
  CU(cuMemAlloc, &address, words * 4);
  return address;
}

CUdeviceptr upload(const Words& words) {
  const CUdeviceptr address = allocate(words.size());
  CU(cuMemcpyHtoD, address, words.data(), words.size() * 4);
  return address;
}

Words download(CUdeviceptr address, size_t count) {
  Words words(count);
  CU(cuMemcpyDtoH, words.data(), address, count * 4);
  return words;
}

CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

CUdeviceptr reserve(size_t granules) {
  CUdeviceptr address = 0;
  CU(cuMemAddressReserve, &address, granules * granule, 0, 0, 0);
  return address;
}

CUmemGenericAllocationHandle create_granule() {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = first_device};
  CUmemGenericAllocationHandle handle = 0;
  CU(cuMemCreate, &handle, granule, &properties, 0);
  return handle;
}

void map_granule(CUdeviceptr address, CUmemGenericAllocationHandle handle) {
  const CUmemAccessDesc access{first_device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CU(cuMemMap, address, granule, 0, handle, 0);
  CU(cuMemSetAccess, address, granule, &access, 1);
}

void upload(CUarray array, const Words& words) {
  CUDA_MEMCPY3D copy = whole(array);
  EXPECT(words.size() * 4 == copy.WidthInBytes * copy.Height * copy.Depth);
  copy.srcHost = words.data();
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.dstArray = array;
  CU(cuMemcpy3D, &copy);
}

Words download(CUarray array) {
  CUDA_MEMCPY3D copy = whole(array);
  Words words(copy.WidthInBytes / 4 * copy.Height * copy.Depth);
  copy.dstHost = words.data();
  copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.srcArray = array;
  CU(cuMemcpy3D, &copy);
  return words;
}

CUDA_RESOURCE_DESC resource_of(CUarray array) {
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
  resource.res.array.hArray = array;
  return resource;
}

int main() {
  // A program that hangs fails its test.
  ::alarm(120);
  void* library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) skip("no libcuda.so.1");
  cu = Driver::load([&](const char* symbol) { return ::dlsym(library, symbol); });
  CUcontext context = nullptr;
  CU(cuInit, 0);
  CU(cuDevicePrimaryCtxRetain, &context, 0);
  CU(cuCtxSetCurrent, context);
  run();
}
