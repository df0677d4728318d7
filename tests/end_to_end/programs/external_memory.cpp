// A thread stands in for Vulkan: it writes a buffer and an image between semaphores, frame after frame.

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <thread>

#include "tests/end_to_end/programs/support/program.h"

namespace {

CUexternalSemaphore import_semaphore(int descriptor) {
  const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC given{CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD,
                                                  {::dup(descriptor)}};
  CUexternalSemaphore semaphore = nullptr;
  CU(cuImportExternalSemaphore, &semaphore, &given);
  return semaphore;
}

}  // namespace

void run() {
  if (on_gpu()) skip("only the CPU driver imports plain files");
  const int file = ::memfd_create("shared", 0);
  EXPECT(::ftruncate(file, 4096) == 0);
  auto* shared = static_cast<uint32_t*>(::mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  const CUDA_EXTERNAL_MEMORY_HANDLE_DESC given{CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, {file}, 4096};
  const CUDA_EXTERNAL_MEMORY_BUFFER_DESC range{0, 64};
  const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC image{
      1024, {2, 2, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1, CUDA_ARRAY3D_COLOR_ATTACHMENT}, 1};
  CUexternalMemory memory = nullptr;
  CUdeviceptr buffer = 0;
  CUmipmappedArray mipmap = nullptr;
  CUarray array = nullptr;
  CU(cuImportExternalMemory, &memory, &given);
  CU(cuExternalMemoryGetMappedBuffer, &buffer, memory, &range);
  CU(cuExternalMemoryGetMappedMipmappedArray, &mipmap, memory, &image);
  CU(cuMipmappedArrayGetLevel, &array, mipmap, 0);

  const int drawn = ::eventfd(0, 0);
  const int computed = ::eventfd(0, 0);
  std::thread renderer([&] {
    for (uint32_t frame = 1; frame <= 2; ++frame) {
      shared[0] = frame;
      shared[256] = 10 * frame;
      eventfd_t value = 0;
      EXPECT(::eventfd_write(drawn, 1) == 0 && ::eventfd_read(computed, &value) == 0);
      EXPECT(shared[2] == frame + 100 && shared[3] == 10 * frame + 100);
    }
  });
  const CUexternalSemaphore semaphores[] = {import_semaphore(drawn), import_semaphore(computed)};
  const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS wait{};
  const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS signal{};
  for (int frame = 1; frame <= 2; ++frame) {
    CU(cuWaitExternalSemaphoresAsync, &semaphores[0], &wait, 1, nullptr);
    CU(cuMemcpyAtoD, buffer + 4, array, 0, 4);
    add(buffer + 8, buffer, 2, 100);
    CU(cuSignalExternalSemaphoresAsync, &semaphores[1], &signal, 1, nullptr);
  }
  renderer.join();
  CU(cuMipmappedArrayDestroy, mipmap);
  CU(cuMemFree, buffer);
  CU(cuDestroyExternalMemory, memory);
}
