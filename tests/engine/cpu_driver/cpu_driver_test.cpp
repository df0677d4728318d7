#include <thread>

#include "cuda/calls.h"
#include "cuda/loader.h"
#include "cuda/transfer.h"
#include "tests/module/fixture.h"
#include "tests/support/catch.h"

#define OK(call) REQUIRE(cu().call == CUDA_SUCCESS)

namespace lockstep::cuda {
namespace {

using test::contains;
using Words = std::vector<uint32_t>;

constexpr const char* library_path = LOCKSTEP_BUILD_DIR "/lib/lockstep/cpu/libcuda.so.1";
constexpr size_t mib = 1 << 20;

const std::string kernels = test::ptx_module(R"(
  .global .u32 step = 5;
  .entry bump(.param .u32 by, .param .u64 data) {
    .reg .b32 by_value, value; .reg .b64 at;
    ld.param.u64 at, [data]; ld.param.u32 by_value, [by];
    ld.global.u32 value, [step]; mul.lo.u32 by_value, by_value, value;
    mov.u32 value, %tid.x; mad.wide.u32 at, value, 4, at;
    ld.global.u32 value, [at]; add.u32 value, value, by_value; st.global.u32 [at], value;
    ret;
  }
  .entry fetch(.param .u64 texture, .param .u64 out) {
    .reg .b32 r<4>; .reg .b64 handle, at;
    ld.param.u64 handle, [texture]; ld.param.u64 at, [out];
    tex.2d.v4.u32.s32 {r0, r1, r2, r3}, [handle, {2, 1}];
    st.global.u32 [at], r0;
    ret;
  }
  .entry unknown() { no_such_instruction; }
)");

const Driver& cu() {
  static const Driver driver = open_driver(library_path);
  return driver;
}

std::string reason(CUresult result) {
  const char* text = nullptr;
  OK(cuGetErrorString(result, &text));
  return text;
}

/// A new context, with the kernels above.
struct InContext {
  InContext() {
    OK(cuCtxCreate(&context, 0, 0));
    OK(cuModuleLoadData(&module, kernels.c_str()));
  }
  InContext(const InContext&) = delete;
  ~InContext() { cu().cuCtxDestroy(context); }

  CUfunction function(const char* name) const {
    CUfunction found = nullptr;
    OK(cuModuleGetFunction(&found, module, name));
    return found;
  }

  CUcontext context = nullptr;
  CUmodule module = nullptr;
};

CUdeviceptr upload(const Words& words) {
  CUdeviceptr address = 0;
  OK(cuMemAlloc(&address, words.size() * 4));
  OK(cuMemcpyHtoD(address, words.data(), words.size() * 4));
  return address;
}

Words download(CUdeviceptr address, size_t count) {
  Words words(count);
  OK(cuMemcpyDtoH(words.data(), address, count * 4));
  return words;
}

CUresult launch(CUfunction function, uint64_t first, uint64_t second, unsigned threads = 1,
                unsigned shared = 0) {
  void* parameters[] = {&first, &second};
  return cu().cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, shared, nullptr, parameters, nullptr);
}

TEST_CASE("the device has its name, and calls need a context") {
  char name[32];
  OK(cuDeviceGetName(name, sizeof name, 0));
  CHECK(std::string(name) == "Lockstep CPU");
  CHECK(cu().cuDeviceGetName(name, sizeof name, 1) == CUDA_ERROR_INVALID_DEVICE);

  const InContext here;
  CUresult elsewhere = CUDA_SUCCESS;
  std::thread([&] { elsewhere = cu().cuCtxSynchronize(); }).join();
  CHECK(elsewhere == CUDA_ERROR_INVALID_CONTEXT);
  CHECK(describe(cu(), elsewhere) == "CUDA_ERROR_INVALID_CONTEXT (201)");
}

TEST_CASE("the primary context lives while it is retained") {
  CUcontext primary = nullptr;
  OK(cuDevicePrimaryCtxRetain(&primary, 0));
  OK(cuDevicePrimaryCtxRetain(&primary, 0));
  OK(cuCtxPushCurrent(primary));
  const CUdeviceptr data = upload({7});
  OK(cuDevicePrimaryCtxRelease(0));
  CHECK(download(data, 1) == Words{7});
  OK(cuDevicePrimaryCtxRelease(0));
  CHECK(cu().cuCtxSynchronize() == CUDA_ERROR_CONTEXT_IS_DESTROYED);
  CHECK(cu().cuMemFree(data) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cu().cuDevicePrimaryCtxRelease(0) == CUDA_ERROR_INVALID_CONTEXT);
  OK(cuCtxPopCurrent(nullptr));
}

TEST_CASE("cuGetProcAddress hands out the exports, and each has its per-thread twin") {
  void* found = nullptr;
  CUdriverProcAddressQueryResult status{};
  OK(cuGetProcAddress("cuMemAlloc", &found, 12000, 0, &status));
  CHECK(found == reinterpret_cast<void*>(cu().cuMemAlloc));
  OK(cuGetProcAddress("cuLaunchKernelEx", &found, 11000, 0, &status));
  CHECK((found == nullptr && status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT));
  CHECK(cu().cuGetProcAddress_v1("cuNothing", &found, 12000, 0) == CUDA_ERROR_NOT_FOUND);

  const SharedLibrary library(library_path);
  for (size_t i = 1; i < std::size(calls); ++i) {
    INFO(calls[i].symbol);
    if (calls[i].per_thread) CHECK(library.find(calls[i].symbol) == library.find(calls[i - 1].symbol));
  }
}

TEST_CASE_METHOD(InContext, "allocations are aligned, reused, not zeroed, and bounded") {
  const CUdeviceptr first = upload({1, 2, 3}), second = upload({4});
  CHECK(first % 512 == 0);
  CHECK(second == first + 512);
  uint32_t words[4];
  CHECK(cu().cuMemcpyDtoH(words, first, sizeof words) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cu().cuMemFree(first + 4) == CUDA_ERROR_INVALID_VALUE);
  OK(cuMemFree(first));
  CHECK(cu().cuMemcpyDtoH(words, first, 4) == CUDA_ERROR_INVALID_VALUE);

  CUdeviceptr again = 0;
  CHECK(cu().cuMemAlloc(&again, 0) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cu().cuMemAlloc(&again, SIZE_MAX) == CUDA_ERROR_OUT_OF_MEMORY);
  OK(cuMemAlloc(&again, 8));
  CHECK(again == first);
  CHECK(download(again, 1) != Words{0});
}

TEST_CASE_METHOD(InContext, "boxes are filled and copied through pitched memory and an array") {
  CUdeviceptr pitched = 0;
  size_t pitch = 0;
  OK(cuMemAllocPitch(&pitched, &pitch, 12, 2, 4));
  OK(cuMemsetD2D32(pitched, pitch, 9, 3, 2));
  OK(cuMemsetD16(pitched + pitch + 8, 0x0102, 2));
  CHECK(cu().cuMemsetD32(pitched + 2, 0, 1) == CUDA_ERROR_INVALID_VALUE);

  CUarray array = nullptr;
  const CUDA_ARRAY_DESCRIPTOR shape{3, 2, CU_AD_FORMAT_UNSIGNED_INT32, 1};
  OK(cuArrayCreate(&array, &shape));
  Endpoint rows = on_device(pitched);
  rows.pitch = pitch;
  CUDA_MEMCPY2D in = narrow(to_memcpy(rows, in_array(array), {12, 2}));
  OK(cuMemcpy2D(&in));
  Words texels(6);
  const CUDA_MEMCPY3D out = to_memcpy(in_array(array), on_host(texels.data()), {12, 2});
  OK(cuMemcpy3D(&out));
  CHECK(texels == Words{9, 9, 9, 9, 9, 0x01020102});

  in.dstY = 1;
  CHECK(cu().cuMemcpy2D(&in) == CUDA_ERROR_INVALID_VALUE);
  OK(cuArrayDestroy(array));
  CHECK(cu().cuMemcpy3D(&out) == CUDA_ERROR_INVALID_HANDLE);
}

TEST_CASE_METHOD(InContext, "handles count from 1, and a kernel reads through one") {
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
  const CUDA_ARRAY3D_DESCRIPTOR shape{3, 2, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1, CUDA_ARRAY3D_SURFACE_LDST};
  OK(cuArray3DCreate(&resource.res.array.hArray, &shape));
  const Words texels{10, 11, 12, 13, 14, 15};
  const CUDA_MEMCPY3D in = to_memcpy(on_host(texels.data()), in_array(resource.res.array.hArray), {12, 2});
  OK(cuMemcpy3D(&in));

  CUsurfObject surface = 0;
  CUtexObject texture = 0;
  const CUDA_TEXTURE_DESC sampler{.flags = CU_TRSF_READ_AS_INTEGER};
  OK(cuSurfObjectCreate(&surface, &resource));
  OK(cuTexObjectCreate(&texture, &resource, &sampler, nullptr));
  CHECK((surface == 1 && texture == 2));
  const CUdeviceptr out = upload({0});
  REQUIRE(launch(function("fetch"), trace::tag_handle(texture, 1), out) == CUDA_SUCCESS);
  CHECK(download(out, 1) == Words{15});

  CHECK(cu().cuTexObjectDestroy(trace::tag_handle(texture, 1)) == CUDA_ERROR_INVALID_VALUE);
  OK(cuArrayDestroy(resource.res.array.hArray));
  OK(cuTexObjectDestroy(texture));
  resource = {CU_RESOURCE_TYPE_LINEAR, {.linear = {upload(texels) + 4, CU_AD_FORMAT_UNSIGNED_INT32, 1, 4}}};
  CHECK(cu().cuTexObjectCreate(&texture, &resource, &sampler, nullptr) == CUDA_ERROR_INVALID_VALUE);
}

TEST_CASE_METHOD(InContext, "each way of launching passes the same parameters") {
  struct {
    uint32_t by;
    CUdeviceptr data;
  } block{2, upload({0, 100})};
  REQUIRE(launch(function("bump"), 1, block.data, 2) == CUDA_SUCCESS);
  size_t size = sizeof block;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &block, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  OK(cuLaunchKernel(function("bump"), 1, 1, 1, 2, 1, 1, 0, nullptr, nullptr, extra));
  CUlaunchConfig config{1, 1, 1, 1, 1, 1};
  OK(cuStreamCreate(&config.hStream, CU_STREAM_NON_BLOCKING));
  OK(cuLaunchKernelEx(&config, function("bump"), nullptr, extra));
  CHECK(download(block.data, 2) == Words{25, 115});

  size = 8;
  CHECK(cu().cuLaunchKernelEx(&config, function("bump"), nullptr, extra) == CUDA_ERROR_INVALID_VALUE);
  OK(cuStreamDestroy(config.hStream));
  CHECK(cu().cuLaunchKernelEx(&config, function("bump"), nullptr, extra) == CUDA_ERROR_INVALID_HANDLE);
}

TEST_CASE_METHOD(InContext, "a launch stays within the device's and the function's limits") {
  const CUdeviceptr data = upload({0});
  CHECK(launch(function("bump"), 1, data, 0) == CUDA_ERROR_INVALID_VALUE);
  CHECK(launch(function("bump"), 1, data, 1025) == CUDA_ERROR_INVALID_VALUE);
  CHECK(launch(function("bump"), 1, data, 1, 60000) == CUDA_ERROR_INVALID_VALUE);
  OK(cuFuncSetAttribute(function("bump"), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000));
  CHECK(launch(function("bump"), 1, data, 1, 60000) == CUDA_SUCCESS);
  CHECK(download(data, 1) == Words{5});
}

TEST_CASE_METHOD(InContext, "a library has kernels, and variables of its own") {
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  OK(cuLibraryLoadData(&library, kernels.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cuLibraryGetKernel(&kernel, library, "bump"));
  const auto as_function = reinterpret_cast<CUfunction>(kernel);
  size_t offset = 0, size = 0;
  OK(cuKernelGetParamInfo(kernel, 1, &offset, &size));
  CHECK((offset == 8 && size == 8));
  CHECK(cu().cuKernelGetParamInfo(kernel, 2, &offset, &size) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cu().cuFuncGetParamInfo(as_function, 0, &offset, &size) == CUDA_ERROR_INVALID_HANDLE);

  CUdeviceptr step = 0;
  CHECK(cu().cuLibraryGetGlobal(&step, &size, library, "absent") == CUDA_ERROR_NOT_FOUND);
  OK(cuLibraryGetGlobal(&step, &size, library, "step"));
  OK(cuMemsetD32(step, 1000, 1));
  const CUdeviceptr data = upload({0});
  REQUIRE(launch(as_function, 1, data) == CUDA_SUCCESS);
  REQUIRE(launch(function("bump"), 1, data) == CUDA_SUCCESS);
  CHECK(download(data, 1) == Words{1005});
  OK(cuLibraryUnload(library));
  CHECK(launch(as_function, 1, data) == CUDA_ERROR_INVALID_HANDLE);
}

TEST_CASE_METHOD(InContext, "images load by their kind, or say why not") {
  CUmodule other = nullptr;
  OK(cuModuleLoadData(&other, test::module_fixture("zstd.fatbin").data()));
  CUdeviceptr seeds = 0;
  OK(cuModuleGetGlobal(&seeds, nullptr, other, "seeds"));
  CHECK(download(seeds, 3) == Words{7, UINT32_MAX, 9});

  CHECK(cu().cuModuleLoadData(&other, test::module_fixture("sample.cubin").data()) ==
        CUDA_ERROR_NO_BINARY_FOR_GPU);
  CHECK(cu().cuModuleLoadData(&other, "hello") == CUDA_ERROR_INVALID_IMAGE);
  CHECK(cu().cuModuleLoad(&other, LOCKSTEP_BUILD_DIR "/absent.ptx") == CUDA_ERROR_FILE_NOT_FOUND);
  char log[100];
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
  CHECK(cu().cuModuleLoadDataEx(&other, test::ptx_module("oops").c_str(), 2, options, values) ==
        CUDA_ERROR_INVALID_PTX);
  CHECK_THAT(log, contains("line 4"));
}

TEST_CASE_METHOD(InContext, "an unsupported kernel is refused, and a fault sticks to its context") {
  CHECK(launch(function("unknown"), 0, 0) == CUDA_ERROR_NOT_SUPPORTED);
  CHECK_THAT(reason(CUDA_ERROR_NOT_SUPPORTED), contains("no_such_instruction"));
  OK(cuCtxSynchronize());

  CHECK(launch(function("bump"), 1, 0x1000) == CUDA_SUCCESS);
  CHECK(cu().cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
  CUdeviceptr data = 0;
  CHECK(cu().cuMemAlloc(&data, 4) == CUDA_ERROR_ILLEGAL_ADDRESS);
  const InContext fresh;
  CHECK(download(upload({3}), 1) == Words{3});
}

TEST_CASE_METHOD(InContext, "kernels reach pinned and registered memory") {
  void* pinned = nullptr;
  OK(cuMemHostAlloc(&pinned, 4, CU_MEMHOSTALLOC_DEVICEMAP));
  uint32_t registered = 0;
  OK(cuMemHostRegister(&registered, 4, CU_MEMHOSTREGISTER_DEVICEMAP));
  CHECK(cu().cuMemHostRegister(&registered, 4, 0) == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  for (uint32_t* word : {static_cast<uint32_t*>(pinned), &registered}) {
    CUdeviceptr address = 0;
    OK(cuMemHostGetDevicePointer(&address, word, 0));
    *word = 40;
    REQUIRE(launch(function("bump"), 1, address) == CUDA_SUCCESS);
    CHECK(*word == 45);
    *word = 6;
    CHECK(download(address, 1) == Words{6});
  }
  OK(cuMemHostUnregister(&registered));
  CHECK(cu().cuMemHostUnregister(&registered) == CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

TEST_CASE_METHOD(InContext, "an address is reserved as wished only if it is aligned to 32 MiB") {
  CUdeviceptr start = 0, again = 0;
  OK(cuMemAddressReserve(&start, 64 * mib, 0, 0, 0));
  OK(cuMemAddressFree(start, 64 * mib));
  const size_t shift = GENERATE(2 * mib, 32 * mib);
  OK(cuMemAddressReserve(&again, 2 * mib, 0, start + shift, 0));
  CHECK((again == start + shift) == (shift == 32 * mib));
  OK(cuMemAddressFree(again, 2 * mib));
}

TEST_CASE_METHOD(InContext, "mapped memory is reachable once access is granted, across mappings") {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr start = 0;
  OK(cuMemAddressReserve(&start, 6 * mib, 0, 0, 0));
  CUmemGenericAllocationHandle handles[2];
  for (const int i : {0, 1}) {
    OK(cuMemCreate(&handles[i], 2 * mib, &properties, 0));
    OK(cuMemMap(start + i * 2 * mib, 2 * mib, 0, handles[i], 0));
  }
  const CUdeviceptr seam = start + 2 * mib - 4;
  CHECK(cu().cuMemsetD32(seam, 8, 2) == CUDA_ERROR_INVALID_VALUE);
  OK(cuMemSetAccess(start, 4 * mib, &access, 1));
  OK(cuMemsetD32(seam, 8, 2));
  CHECK(cu().cuMemsetD32(seam + 2 * mib, 8, 2) == CUDA_ERROR_INVALID_VALUE);
  REQUIRE(launch(function("bump"), 1, seam, 2) == CUDA_SUCCESS);
  CHECK(cu().cuMemAddressFree(start, 6 * mib) == CUDA_ERROR_INVALID_VALUE);

  OK(cuMemUnmap(start, 4 * mib));
  OK(cuMemMap(start, 2 * mib, 0, handles[1], 0));
  OK(cuMemSetAccess(start, 2 * mib, &access, 1));
  CHECK(download(start, 1) == Words{13});
  OK(cuMemUnmap(start, 2 * mib));
  for (const auto handle : handles) OK(cuMemRelease(handle));
  OK(cuMemAddressFree(start, 6 * mib));
}

TEST_CASE_METHOD(InContext, "events are timed once they are recorded") {
  CUevent event = nullptr;
  float milliseconds = -1;
  OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
  CHECK(cu().cuEventElapsedTime(&milliseconds, event, event) == CUDA_ERROR_INVALID_HANDLE);
  OK(cuEventRecord(event, CU_STREAM_PER_THREAD));
  OK(cuEventElapsedTime(&milliseconds, event, event));
  CHECK(milliseconds == 0);
  OK(cuEventDestroy(event));
  CHECK(cu().cuEventSynchronize(event) == CUDA_ERROR_INVALID_HANDLE);
}

}  // namespace
}  // namespace lockstep::cuda
