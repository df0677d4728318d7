// Short driver-API programs for the tests to record: `capture_scenarios NAME`. Each checks what it sees
// itself, and exits with 9 if that is wrong.

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "cuda/driver.h"
#include "module/binary/fatbin.h"
#include "module/binary/image_size.h"

#define EXPECT(condition) expect(condition, #condition)
#define CU(function, ...) expect(cu.function(__VA_ARGS__) == CUDA_SUCCESS, #function)

namespace {

using namespace lockstep::cuda;

constexpr const char* ptx = R"(
.version 8.0
.target sm_75
.address_size 64
.visible .global .align 4 .u32 counter = 7;
.visible .global .align 4 .u32 unasked = 9;

.visible .entry add(.param .u32 amount, .param .u64 word) {
  .reg .u32 a, v; .reg .u64 p;
  ld.param.u32 a, [amount]; ld.param.u64 p, [word];
  ld.global.u32 v, [p]; add.u32 v, v, a; st.global.u32 [p], v;
  ret;
}
.visible .entry present() { ret; }
.visible .entry clear_unasked() { st.global.u32 [unasked], 0; ret; }
.visible .entry paint(.param .u64 surface) {
  .reg .u64 s; .reg .b32 x, y, v;
  ld.param.u64 s, [surface]; mov.b32 x, 4; mov.b32 y, 1; mov.b32 v, 42;
  sust.b.2d.b32.trap [s, {x, y}], {v};
  ret;
}
)";

constexpr size_t page = size_t{64} * 1024;

void* library;
Driver cu;
CUcontext context;
CUmodule module;

void expect(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "scenario: %s failed\n", what);
  std::_Exit(9);
}

void start() {
  CU(cuInit, 0);
  CU(cuDevicePrimaryCtxRetain, &context, 0);
  CU(cuCtxSetCurrent, context);
  CU(cuModuleLoadData, &module, std::string(ptx).c_str());
}

CUfunction kernel(const char* name) {
  CUfunction function = nullptr;
  CU(cuModuleGetFunction, &function, module, name);
  return function;
}

void launch(CUfunction function, std::vector<void*> parameters = {}, CUstream stream = nullptr) {
  CU(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, stream, parameters.data(), nullptr);
}

void add(CUdeviceptr word, uint32_t amount, CUstream stream = nullptr) {
  launch(kernel("add"), {&amount, &word}, stream);
}

CUdeviceptr allocate(size_t size) {
  CUdeviceptr address = 0;
  CU(cuMemAlloc, &address, size);
  return address;
}

uint32_t read_word(CUdeviceptr address) {
  uint32_t value = 0;
  CU(cuMemcpyDtoH, &value, address, sizeof value);
  return value;
}

uint32_t* allocate_pinned() {
  void* memory = nullptr;
  CU(cuMemAllocHost, &memory, 64);
  return static_cast<uint32_t*>(memory);
}

template <class Function>
Function look_up(const char* name, int version, uint64_t flags = 0) {
  void* function = nullptr;
  CU(cuGetProcAddress, name, &function, version, flags, nullptr);
  EXPECT(function != nullptr);
  return reinterpret_cast<Function>(function);
}

void basic() {
  start();
  const CUdeviceptr buffer = allocate(2 * page + 100);
  const uint32_t five = 5;
  CU(cuMemcpyHtoD, buffer + page, &five, sizeof five);
  add(buffer + page, 3);
  CU(cuMemsetD16, buffer + 2 * page, 0xabcd, 2);
  CU(cuMemcpy, buffer, buffer + page, 4);
  EXPECT(read_word(buffer) == 8);
  EXPECT(cu.cuMemcpyHtoD(buffer + 2 * page, ptx, 200) != CUDA_SUCCESS);
  CU(cuMemFree, buffer);
}

void reused_memory() {
  start();
  allocate(page);
  const CUdeviceptr first = allocate(page);
  CU(cuMemsetD8, first, 0xff, page);
  CU(cuMemFree, first);
  EXPECT(read_word(allocate(page)) == 0);
}

void launch_forms() {
  start();
  CUlibrary loaded = nullptr;
  CUkernel from_library = nullptr;
  CU(cuLibraryLoadData, &loaded, std::string(ptx).c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  CU(cuLibraryGetKernel, &from_library, loaded, "add");
  CU(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1024, from_library, 0);
  auto* function = reinterpret_cast<CUfunction>(from_library);

  struct {
    uint32_t amount = 1;
    uint32_t padding = 0xdeadbeef;
    CUdeviceptr word = allocate(4);
  } block;
  size_t size = sizeof block;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &block, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  void* parameters[] = {&block.amount, &block.word};
  CU(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra);

  CU(cuKernelGetFunction, &function, from_library);
  const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 16};
  CU(cuLaunchKernelEx, &config, function, parameters, nullptr);

  const auto per_thread = look_up<decltype(cu.cuLaunchKernel)>("cuLaunchKernel", 7000,
                                                               CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  EXPECT(per_thread(function, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr) == CUDA_SUCCESS);
  EXPECT(read_word(block.word) == 3);
  CU(cuLibraryUnload, loaded);
}

void launch_attributes() {
  start();
  for (CUlaunchAttribute attribute : {CUlaunchAttribute{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1}},
                                      {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {.clusterDim = {1, 1, 1}}},
                                      {CU_LAUNCH_ATTRIBUTE_PRIORITY, {.priority = -1}},
                                      {CUlaunchAttributeID{1000}}}) {
    const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, nullptr, &attribute, 1};
    CU(cuLaunchKernelEx, &config, kernel("present"), nullptr, nullptr);
  }
}

void variables() {
  start();
  CUmodule unused = nullptr;
  CU(cuModuleLoadData, &unused, ptx);
  CUdeviceptr counter = 0;
  CU(cuModuleGetGlobal, &counter, nullptr, module, "counter");
  launch(kernel("clear_unasked"));
  add(counter, 1);
  EXPECT(read_word(counter) == 8);
  CU(cuModuleUnload, module);
}

/// A fatbin of PTX in the runtime's wrapper. Its kernel `clear` clears its one variable, which starts as 5.
struct RuntimeImage {
  explicit RuntimeImage(const std::string& variable) {
    using namespace lockstep::module;
    fatbin.header = {fatbin_magic, 1, sizeof fatbin.header, sizeof fatbin - sizeof fatbin.header};
    fatbin.entry = {.kind = EntryHeader::ptx,
                    .version = 0x101,
                    .header_size = sizeof fatbin.entry,
                    .payload_size = sizeof fatbin.text,
                    .code_version = 0x80000,
                    .architecture = 75,
                    .flags = 0x11};
    std::snprintf(fatbin.text, sizeof fatbin.text,
                  ".version 8.0\n.target sm_75\n.address_size 64\n.visible .global .u32 %s = 5;\n"
                  ".visible .entry clear() { st.global.u32 [%s], 0; ret; }\n",
                  variable.c_str(), variable.c_str());
    CUlibraryOption preserved = CU_LIBRARY_BINARY_IS_PRESERVED;
    CU(cuLibraryLoadData, &loaded, &wrapper, nullptr, nullptr, 0, &preserved, nullptr, 1);
    // Lets the recorder answer, so that the next image is asked about too.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }

  void run() const {
    CUkernel clear = nullptr;
    CU(cuLibraryGetKernel, &clear, loaded, "clear");
    launch(reinterpret_cast<CUfunction>(clear));
  }

  struct {
    lockstep::module::FatbinHeader header;
    lockstep::module::EntryHeader entry;
    char text[256];
  } fatbin{};
  struct {
    uint32_t magic;
    uint32_t version;
    const void* fatbin;
    const void* unused;
  } wrapper{lockstep::module::fatbin_wrapper_magic, 1, &fatbin, nullptr};
  CUlibrary loaded = nullptr;
};

void runtime_images() {
  start();
  static const RuntimeImage at_once("at_once");
  at_once.run();
  static const RuntimeImage overtaken("overtaken");
  static const RuntimeImage overtaking("overtaking");
  overtaken.run();
  overtaking.run();
  static const RuntimeImage unused("unused");
  launch(kernel("present"));
}

void surfaces() {
  start();
  const CUDA_ARRAY3D_DESCRIPTOR shape{4, 2, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
  CU(cuArray3DCreate, &resource.res.array.hArray, &shape);
  CUsurfObject surface = 0;
  CU(cuSurfObjectCreate, &surface, &resource);
  launch(kernel("paint"), {&surface});

  CUDA_RESOURCE_DESC seen{};
  CU(cuSurfObjectGetResourceDesc, &seen, surface);
  uint32_t rows[2][3] = {};
  const CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                           .srcArray = seen.res.array.hArray,
                           .dstMemoryType = CU_MEMORYTYPE_HOST,
                           .dstHost = rows,
                           .dstPitch = sizeof rows[0],
                           .WidthInBytes = 8,
                           .Height = 2};
  CU(cuMemcpy2D, &copy);
  EXPECT(rows[1][1] == 42);
  CU(cuSurfObjectDestroy, surface);
  CU(cuArrayDestroy, resource.res.array.hArray);
}

/// Four frames of three steps.
void frames() {
  start();
  const CUdeviceptr buffer = allocate(2 * page);
  for (uint32_t frame = 1; frame <= 4; ++frame) {
    CU(cuMemsetD32, buffer + page, frame, 1);
    add(buffer, 10);
    launch(kernel("present"));
  }
  EXPECT(read_word(buffer) == 40);
}

/// The host memory of each copy is overwritten by the next, before anything waits.
void pinned_copies() {
  start();
  CUstream stream = nullptr;
  CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  uint32_t* host = allocate_pinned();
  const CUdeviceptr first = allocate(4);
  const CUdeviceptr second = allocate(4);
  for (int round = 0; round < 3; ++round) {
    add(first, 1, stream);
    CU(cuMemcpyDtoHAsync, host, first, 4, stream);
    CU(cuMemcpyHtoDAsync, second, host, 4, stream);
  }
  CU(cuStreamSynchronize, stream);
  EXPECT(*host == 3);
  CU(cuMemcpyDtoHAsync, host, second, 4, stream);
}

/// The stream is held up until the calls behind it have returned. Hangs if one of them waits.
void held_stream() {
  start();
  CUstream stream = nullptr;
  CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  uint32_t* host = allocate_pinned();
  const CUdeviceptr word = allocate(4);
  add(word, 1, stream);
  static std::atomic<bool> released = false;
  const CUhostFn hold = [](void*) { released.wait(false); };
  CU(cuLaunchHostFunc, stream, hold, nullptr);
  CU(cuMemcpyDtoHAsync, host, word, 4, stream);
  add(word, 1, stream);
  released = true;
  released.notify_all();
  CU(cuStreamSynchronize, stream);
}

/// More pages and calls than the rings hold.
void flood() {
  start();
  std::vector<uint32_t> data(1100 * page / 4);
  for (size_t i = 0; i < data.size(); i += page / 4) data[i] = i + 1;
  CU(cuMemcpyHtoD, allocate(data.size() * 4), data.data(), data.size() * 4);
  CUdevice device = 0;
  for (int i = 0; i < 100000; ++i) CU(cuCtxGetDevice, &device);
}

void killed_in_flood() {
  start();
  CU(cuModuleLoadData, &module,
     ".version 8.0\n.target sm_75\n.address_size 64\n"
     ".visible .entry wide(.param .align 4 .b8 words[4000]) { ret; }\n");
  CUfunction wide = kernel("wide");
  std::array<uint32_t, 1000> words{};
  for (uint32_t index = 0; index < 5000; ++index) {
    words.fill(index);
    launch(wide, {words.data()});
  }
  std::raise(SIGKILL);
}

void threads() {
  start();
  std::vector<std::jthread> workers;
  workers.reserve(4);
  for (int i = 0; i < 4; ++i) {
    workers.emplace_back([] {
      CU(cuCtxSetCurrent, context);
      for (int round = 0; round < 10; ++round) {
        const CUdeviceptr word = allocate(4);
        add(word, 6);
        EXPECT(read_word(word) == 6);
        CU(cuMemFree, word);
      }
    });
  }
}

void contexts() {
  start();
  add(allocate(4), 1);
  CUcontext second = nullptr;
  CU(cuCtxCreate, &second, 0, 0);
  CU(cuMemsetD8, allocate(4), 2, 4);
  CU(cuCtxDestroy, second);
  CU(cuDevicePrimaryCtxReset, 0);
  CU(cuDevicePrimaryCtxRelease, 0);
  start();
  add(allocate(4), 3);
  CU(cuDevicePrimaryCtxRelease, 0);
}

void unmodelled_step() {
  start();
  CUdeviceptr word = allocate(4);
  uint32_t amount = 6;
  void* parameters[] = {&amount, &word};
  CUlaunchAttribute unknown{static_cast<CUlaunchAttributeID>(999)};
  const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, nullptr, &unknown, 1};
  for (int i = 0; i < 2; ++i) CU(cuLaunchKernelEx, &config, kernel("add"), parameters, nullptr);
  add(word, 1);
}

void limits() {
  start();
  CU(cuCtxSetLimit, CU_LIMIT_PRINTF_FIFO_SIZE, 2 << 20);
  CU(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, 4096);
  CU(cuCtxSetLimit, CU_LIMIT_MALLOC_HEAP_SIZE, 16 << 20);
  launch(kernel("present"));
}

void unmet_wait() {
  start();
  const CUdeviceptr word = allocate(4);
  uint32_t* flag = allocate_pinned();
  *flag = 0;
  add(word, 1);
  std::thread writer([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    std::atomic_ref(*flag).store(1);
  });
  CU(cuStreamWaitValue32, nullptr, reinterpret_cast<CUdeviceptr>(flag), 1, CU_STREAM_WAIT_VALUE_EQ);
  add(word, 1);
  writer.join();
}

void pinned_parameter() {
  start();
  uint32_t* host = allocate_pinned();
  *host = 1;
  add(reinterpret_cast<CUdeviceptr>(host), 1);
  CU(cuCtxSynchronize);
  EXPECT(*host == 2);
}

void stream_capture() {
  start();
  CUstream stream = nullptr;
  CUgraph graph = nullptr;
  CU(cuStreamCreate, &stream, 0);
  const CUdeviceptr word = allocate(4);
  add(word, 1);
  CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  add(word, 10, stream);
  CU(cuStreamEndCapture, stream, &graph);
  EXPECT(read_word(word) == 1);
}

void fault() {
  start();
  add(allocate(4), 1);
  uint32_t amount = 1;
  CUdeviceptr nowhere = 16;
  void* parameters[] = {&amount, &nowhere};
  cu.cuLaunchKernel(kernel("add"), 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr);
  EXPECT(cu.cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
}

void killed() {
  start();
  add(allocate(4), 1);
  std::raise(SIGKILL);
}

void crash_in_call() {
  start();
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  const CUdeviceptr word = allocate(4);
  add(word, 1);
  cu.cuMemcpyHtoD(word, reinterpret_cast<void*>(16), 4);
}

/// The recorder is interrupted by a third process, and passes that on.
void interrupted() {
  start();
  add(allocate(4), 1);
  const pid_t recorder = ::getppid();
  if (::fork() == 0) std::_Exit(::kill(recorder, SIGTERM));
  ::sleep(60);
}

// These three run on future_driver.cpp.

void unknown_name() {
  using Sum = int (*)(int, int, int, int, int, int, int, int, float, int*);
  int sum = 0;
  EXPECT(look_up<Sum>("cuFutureSum", 99000)(1, 2, 3, 4, 5, 6, 7, 8, 100, &sum) == 0 && sum == 136);
}

void other_versions() {
  // The hook of cuMemAlloc_v2 would read through the null pointer.
  EXPECT(look_up<int (*)(void*, unsigned)>("cuMemAlloc", 2000)(nullptr, 1) == 0);
  EXPECT(look_up<int (*)(void*, unsigned)>("cuMemAlloc", 99000)(nullptr, 1) == 0);
}

void unknown_name_unused() {
  look_up<void*>("cuFutureSum", 99000);
  EXPECT(look_up<void*>("cuGetProcAddress", 12000) == ::dlsym(library, "cuGetProcAddress_v2"));
}

}  // namespace

int main(int argc, char** argv) {
#define SCENARIO(name) \
  { #name, name }
  const std::map<std::string, void (*)()> scenarios{SCENARIO(basic),           SCENARIO(reused_memory),
                                                    SCENARIO(launch_forms),    SCENARIO(launch_attributes),
                                                    SCENARIO(variables),       SCENARIO(surfaces),
                                                    SCENARIO(frames),          SCENARIO(pinned_copies),
                                                    SCENARIO(held_stream),     SCENARIO(flood),
                                                    SCENARIO(threads),         SCENARIO(contexts),
                                                    SCENARIO(unmodelled_step), SCENARIO(limits),
                                                    SCENARIO(unmet_wait),      SCENARIO(pinned_parameter),
                                                    SCENARIO(stream_capture),  SCENARIO(fault),
                                                    SCENARIO(killed),          SCENARIO(crash_in_call),
                                                    SCENARIO(interrupted),     SCENARIO(unknown_name),
                                                    SCENARIO(other_versions),  SCENARIO(unknown_name_unused),
                                                    SCENARIO(runtime_images),  SCENARIO(killed_in_flood)};
  EXPECT(argc == 2 && scenarios.contains(argv[1]));
  library = ::dlopen("libcuda.so.1", RTLD_NOW);
  EXPECT(library != nullptr);
  cu = Driver::load([](const char* symbol) { return ::dlsym(library, symbol); });
  // A scenario that hangs fails its test.
  ::alarm(120);
  scenarios.at(argv[1])();
}
