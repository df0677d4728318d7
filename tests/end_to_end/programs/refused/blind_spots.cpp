// Uses of memory that a trace cannot express. Each must work, and be named.

#include <sys/mman.h>
#include <unistd.h>

#include "tests/end_to_end/programs/support/program.h"

void run() {
  const CUdeviceptr start = reserve(2);
  map_granule(start, create_granule());
  map_granule(start + granule, create_granule());
  add(start, start, 1, 1);
  CUDA_RESOURCE_DESC across_seam{CU_RESOURCE_TYPE_LINEAR};
  across_seam.res.linear = {start + granule - 512, CU_AD_FORMAT_FLOAT, 1, 1024};
  const CUDA_TEXTURE_DESC sampler{};
  CUtexObject texture = 0;
  CU(cuTexObjectCreate, &texture, &across_seam, &sampler, nullptr);

  const int file = ::memfd_create("shared", 0);
  EXPECT(::ftruncate(file, 4096) == 0);
  const CUDA_EXTERNAL_MEMORY_HANDLE_DESC given{CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, {file}, 4096};
  CUexternalMemory memory = nullptr;
  CU(cuImportExternalMemory, &memory, &given);
  for (const CUDA_EXTERNAL_MEMORY_BUFFER_DESC& range :
       {CUDA_EXTERNAL_MEMORY_BUFFER_DESC{0, 1024}, {512, 1024}}) {
    CUdeviceptr buffer = 0;
    CU(cuExternalMemoryGetMappedBuffer, &buffer, memory, &range);
  }
}
