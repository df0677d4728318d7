// Programs whose traces traces_test.py looks into. $SCENARIO picks one.

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>

#include "tests/end_to_end/programs/support/graph.h"

namespace {

/// What NVTX's header does in a program: it loads the tool, which fills in its tables of functions.
namespace nvtx {

using Function = void (*)();
constexpr unsigned core = 1, domains = 5, slot_count = 16;
Function functions[6][slot_count];

void load_tool() {
  static Function* slots[6][slot_count];
  static const struct {
    size_t size = sizeof *this;
    int (*get_table)(unsigned, Function***, unsigned*) = [](unsigned module, Function*** table,
                                                            unsigned* last) {
      for (unsigned i = 1; i < slot_count; ++i) slots[module][i] = &functions[module][i];
      *table = slots[module];
      *last = slot_count - 1;
      return 1;
    };
  } callbacks;
  void* tool = ::dlopen(std::getenv("NVTX_INJECTION64_PATH"), RTLD_LAZY);
  auto* initialize =
      reinterpret_cast<int (*)(const void* (*)(uint32_t))>(::dlsym(tool, "InitializeInjectionNvtx2"));
  EXPECT(initialize != nullptr && initialize([](uint32_t) -> const void* { return &callbacks; }) == 1);
}

template <class Result, class... Arguments>
Result call(unsigned module, unsigned slot, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(functions[module][slot])(arguments...);
}

struct Registered {
  uint16_t version = 3, size = sizeof(Registered);
  uint8_t unused[28] = {};
  int32_t kind = 3;
  const void* text;
};

}  // namespace nvtx

CUgraph two_kernels(CUstream stream, CUdeviceptr word) {
  add_kernel();
  return capture(stream, [&] {
    add(word, word, 1, 10, stream);
    add(word, word, 1, 100, stream);
  });
}

void ranges() {
  using namespace nvtx;
  load_tool();
  CUstream stream = create_stream();
  const CUdeviceptr word = upload({1});
  CUgraphExec executable = instantiate(two_kernels(stream, word));
  const auto* domain = call<const void*>(domains, 12, "library");
  const Registered inner{.text = call<const void*>(domains, 10, domain, "inner")};
  const auto run = call<uint64_t>(core, 6, L"r\u00e9p\u00e9t\u20ac");
  for (const char* name : {"frame 1", "frame 2", "frame 3"}) {
    EXPECT(call<int>(core, 9, name) == 0 && call<int>(domains, 4, domain, &inner) == 0);
    launch_and_wait(executable, stream);
    EXPECT(call<int>(core, 11) == 0);
    EXPECT(call<int>(core, 11) < 0 && call<int>(domains, 5, domain) == 0);
    call<void>(core, 2, "frame mark");
  }
  std::thread([&] { call<void>(core, 7, run); }).join();
  EXPECT(download(word, 1) == Words{331});
}

void conditional() {
  CUstream stream = create_stream();
  const CUdeviceptr word = upload({1});
  CUgraph graph = two_kernels(stream, word);
  CUgraphNodeParams branch{CU_GRAPH_NODE_TYPE_CONDITIONAL};
  branch.conditional = {.size = 1, .ctx = current_context()};
  CU(cuGraphConditionalHandleCreate, &branch.conditional.handle, graph, current_context(), 0, 1);
  append(graph, {}, branch);
  append(cu.cuGraphAddKernelNode, *branch.conditional.phGraph_out, {}, AddNode(word, word, 1, 1000).get());
  launch_and_wait(instantiate(graph), stream);
  EXPECT(download(word, 1) == Words{111});
}

void device_launch() {
  CUstream stream = create_stream();
  const CUdeviceptr word = upload({1});
  launch_and_wait(instantiate(two_kernels(stream, word), CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH), stream);
  EXPECT(download(word, 1) == Words{111});
}

/// The graph cannot finish until its launch has returned. The CPU driver would wait itself.
void held_back() {
  static std::atomic<bool> has_returned = false;
  CUstream stream = create_stream();
  CUdeviceptr word = upload({1}), scratch = 0;
  void* pinned = nullptr;
  CU(cuMemHostAlloc, &pinned, 4, 0);
  add(word, word, 1, 1);
  CUgraphExec executable = instantiate(capture(stream, [&] {
    CU(
        cuLaunchHostFunc, stream,
        [](void*) {
          while (!has_returned) ::usleep(1000);
        },
        nullptr);
    CU(cuMemAllocAsync, &scratch, 4, stream);
    add(scratch, word, 1, 10, stream);
    CU(cuMemcpyDtoHAsync, pinned, scratch, 4, stream);
    CU(cuMemFreeAsync, scratch, stream);
  }));
  CU(cuGraphLaunch, executable, stream);
  has_returned = true;
  CU(cuStreamSynchronize, stream);
  EXPECT(*static_cast<uint32_t*>(pinned) == 12);
}

/// The executable is destroyed while a host node still needs the object that its graph retained.
void user_object() {
  static std::atomic<int> uses = 0, uses_when_released = -1;
  auto* create = reinterpret_cast<CUresult (*)(CUuserObject*, void*, CUhostFn, unsigned, unsigned)>(
      ::dlsym(::dlopen("libcuda.so.1", RTLD_NOW), "cuUserObjectCreate"));
  constexpr unsigned no_destructor_sync = 1, move = 1;
  CUstream stream = create_stream();
  const CUdeviceptr word = upload({1});
  add_kernel();
  CUgraph graph = capture(stream, [&] {
    add(word, word, 1, 1, stream);
    CU(
        cuLaunchHostFunc, stream,
        [](void*) {
          ::usleep(200000);
          ++uses;
        },
        nullptr);
  });
  CUuserObject object = nullptr;
  EXPECT(create(
             &object, nullptr, [](void*) { uses_when_released = uses.load(); }, 1, no_destructor_sync) ==
         CUDA_SUCCESS);
  CU(cuGraphRetainUserObject, graph, object, 1, move);
  CUgraphExec executable = instantiate(graph);
  CU(cuGraphDestroy, graph);
  CU(cuGraphLaunch, executable, stream);
  CU(cuGraphExecDestroy, executable);
  EXPECT(download(word, 1) == Words{2});
  while (uses_when_released < 0) ::usleep(1000);
  EXPECT(uses_when_released == 1);
}

void bound_symbols() {
  CUjit_option option = CU_JIT_GLOBAL_SYMBOL_COUNT;
  void* count = reinterpret_cast<void*>(1);
  CUmodule module = nullptr;
  CU(cuModuleLoadDataEx, &module, ".version 8.0\n.target sm_75\n.address_size 64\n", 1, &option, &count);
  const CUdeviceptr word = upload({1});
  add(word, word, 1, 1);
}

}  // namespace

void run() {
  const std::map<std::string, void (*)()> scenarios{
      {"ranges", ranges},       {"conditional", conditional}, {"device_launch", device_launch},
      {"held_back", held_back}, {"user_object", user_object}, {"bound_symbols", bound_symbols}};
  const char* name = std::getenv("SCENARIO");
  EXPECT(name != nullptr && scenarios.contains(name));
  scenarios.at(name)();
}
