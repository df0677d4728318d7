// A witness that is independent of Lockstep. Loaded through CUDA_INJECTION64_PATH, it appends to the file
// $KERNEL_LIST the name of each kernel that CUPTI saw run.

#include <cupti.h>

#include <cstdio>
#include <cstdlib>

namespace {

std::FILE* list = nullptr;

void give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *size = size_t{8} << 20;
  *buffer = static_cast<uint8_t*>(std::malloc(*size));
  *most_records = 0;
}

void take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used) {
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
    // Newer versions of the record only add fields behind the name.
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      std::fprintf(list, "%s\n", reinterpret_cast<CUpti_ActivityKernel9*>(record)->name);
  }
  std::fflush(list);
  std::free(buffer);
}

}  // namespace

extern "C" int InitializeInjection() {
  const char* path = std::getenv("KERNEL_LIST");
  list = path == nullptr ? nullptr : std::fopen(path, "a");
  if (list == nullptr || cuptiActivityRegisterCallbacks(give_buffer, take_buffer) != CUPTI_SUCCESS ||
      cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS) {
    std::fputs("list_kernels: CUPTI did not start\n", stderr);
    return 0;
  }
  std::atexit([] { cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); });
  return 1;
}
