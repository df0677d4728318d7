// The driver is loaded in a second linker namespace: in a child there alone, and then beside the first.

#include <dlfcn.h>

#include "tests/end_to_end/programs/support/concurrent.h"

namespace {

bool start_in_new_namespace() {
  void* library = ::dlmopen(LM_ID_NEWLM, "libcuda.so.1", RTLD_NOW);
  if (library == nullptr) return false;
  cu = Driver::load([&](const char* symbol) { return ::dlsym(library, symbol); });
  CUcontext context = nullptr;
  return cu.cuInit(0) == CUDA_SUCCESS && cu.cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS &&
         cu.cuCtxSetCurrent(context) == CUDA_SUCCESS;
}

const pid_t child = [] {  // Before main() loads it in the first.
  if (const pid_t id = ::fork(); id != 0) return id;
  if (!start_in_new_namespace()) std::_Exit(1);
  count_on(10);
  std::exit(0);
}();

}  // namespace

void run() {
  expect_success(child);
  const Driver first = cu;
  const CUdeviceptr word = upload({20});
  // NVIDIA's driver does not start twice in a process.
  if (!on_gpu()) {
    EXPECT(start_in_new_namespace());
    EXPECT(download(upload({30}), 1) == Words{30});
  }
  cu = first;
  add(word, word, 1, 1);
  EXPECT(download(word, 1) == Words{21});
}
