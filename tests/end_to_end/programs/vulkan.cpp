// Vulkan fills a buffer and clears an image, frame after frame, and CUDA reads both behind a semaphore.

#include "tests/end_to_end/programs/support/program.h"

#if __has_include(<vulkan/vulkan.h>)
#include "tests/end_to_end/programs/support/vulkan.h"

void run() {
  if (!on_gpu()) skip("it needs a GPU");
  Vulkan vulkan;
  const auto import = [](const Vulkan::Exported& exported) {
    constexpr unsigned dedicated = 1;
    const CUDA_EXTERNAL_MEMORY_HANDLE_DESC given{
        CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, {exported.descriptor}, exported.size, dedicated};
    CUexternalMemory memory = nullptr;
    CU(cuImportExternalMemory, &memory, &given);
    return memory;
  };
  const CUDA_EXTERNAL_MEMORY_BUFFER_DESC range{0, Vulkan::buffer_size};
  const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC image{
      0, {Vulkan::image_side, Vulkan::image_side, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1}, 1};
  const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC given{CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD,
                                                  {vulkan.export_semaphore()}};
  CUdeviceptr buffer = 0;
  CUmipmappedArray mipmap = nullptr;
  CUarray array = nullptr;
  CUexternalSemaphore drawn = nullptr;
  CUexternalMemory memory = import(vulkan.export_buffer());
  CU(cuExternalMemoryGetMappedBuffer, &buffer, memory, &range);
  CU(cuExternalMemoryGetMappedMipmappedArray, &mipmap, import(vulkan.export_image()), &image);
  CU(cuMipmappedArrayGetLevel, &array, mipmap, 0);
  CU(cuImportExternalSemaphore, &drawn, &given);

  const CUdeviceptr result = allocate(2);
  const auto check_frame = [&](uint32_t frame) {
    CU(cuMemcpyAtoD, buffer + 4, array, 0, 4);
    add(result, buffer, 2, 100);
    EXPECT(download(result, 2) == Words{frame + 100, 10 * frame + 100});
  };
  for (uint32_t frame = 1; frame <= 3; ++frame) {
    vulkan.draw(frame, 10 * frame);
    const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS wait{};
    CU(cuWaitExternalSemaphoresAsync, &drawn, &wait, 1, nullptr);
    check_frame(frame);
  }
  // The buffer outlives the object that it was mapped from.
  CU(cuDestroyExternalMemory, memory);
  check_frame(3);
  CU(cuMemFree, buffer);
  CU(cuMipmappedArrayDestroy, mipmap);
}

#else

void run() {
  skip("it was built without Vulkan's headers");
}

#endif
