// External memory and semaphores. There is no graphics API beside this driver, so the memory is any file
// that can be mapped, and a semaphore is an eventfd.

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

/// Each mapping gets addresses of its own, as on a GPU.
std::shared_ptr<AddressClaim> map_file(const ExternalMemory& memory, uint64_t offset, uint64_t size) {
  require(size != 0 && fits(offset, size, memory.size));
  return std::make_shared<AddressClaim>(*memory.file, offset + size);
}

/// Calls `use` on each semaphore outside the driver's lock, since a wait may be for another thread.
void on_semaphores(const CUexternalSemaphore* handles, unsigned count, CUstream stream,
                   bool (ExternalHandle::*use)() const) {
  std::vector<SharedHandle> semaphores;
  {
    const Locked state;
    state->usable_context(stream);
    for (CUexternalSemaphore handle : std::span(&required(handles), count))
      semaphores.push_back(state->external_semaphores.at(handle));
  }
  for (const SharedHandle& semaphore : semaphores) require(std::invoke(use, *semaphore), CUDA_ERROR_UNKNOWN);
}

}  // namespace

void cuImportExternalMemory(State& state, CUcontext, CUexternalMemory* memory,
                            const CUDA_EXTERNAL_MEMORY_HANDLE_DESC* given) {
  require(required(given).type == CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, CUDA_ERROR_NOT_SUPPORTED);
  const std::optional<uint64_t> size = ExternalHandle::size_of(given->handle.fd);
  require(memory != nullptr && size && given->size <= *size);
  *memory = state.external_memories.add({std::make_shared<ExternalHandle>(given->handle.fd), given->size});
}

void cuExternalMemoryGetMappedBuffer(State& state, CUcontext context, CUdeviceptr* address,
                                     CUexternalMemory memory, const CUDA_EXTERNAL_MEMORY_BUFFER_DESC* range) {
  require(address != nullptr && required(range).flags == 0);
  const auto file = map_file(state.external_memories.at(memory), range->offset, range->size);
  state.memory.add_external(context, file, file->start() + range->offset, range->size);
  *address = file->start() + range->offset;
}

void cuExternalMemoryGetMappedMipmappedArray(State& state, CUcontext context, CUmipmappedArray* mipmap,
                                             CUexternalMemory memory,
                                             const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC* image) {
  require(mipmap != nullptr);
  const trace::ArrayShape shape = to_shape(required(image).arrayDesc);
  const uint32_t levels = level_count(shape, image->numLevels);
  uint64_t size = 0;
  for (uint32_t index = 0; index < levels; ++index) size += shape.level(index).bytes();
  const auto file = map_file(state.external_memories.at(memory), image->offset, size);
  *mipmap = state.memory.create_mipmap(context, shape, levels, file, file->start() + image->offset);
}

void cuDestroyExternalMemory(State& state, CUexternalMemory memory) {
  state.external_memories.remove(memory);
}

void cuImportExternalSemaphore(State& state, CUcontext, CUexternalSemaphore* semaphore,
                               const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC* given) {
  require(required(given).type == CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD, CUDA_ERROR_NOT_SUPPORTED);
  require(semaphore != nullptr && given->handle.fd >= 0);
  *semaphore = state.external_semaphores.add(std::make_shared<ExternalHandle>(given->handle.fd));
}

void cuWaitExternalSemaphoresAsync(const CUexternalSemaphore* semaphores,
                                   const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS* /*values*/, unsigned count,
                                   CUstream stream) {
  on_semaphores(semaphores, count, stream, &ExternalHandle::wait);
}

void cuSignalExternalSemaphoresAsync(const CUexternalSemaphore* semaphores,
                                     const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS* /*values*/, unsigned count,
                                     CUstream stream) {
  on_semaphores(semaphores, count, stream, &ExternalHandle::signal);
}

void cuDestroyExternalSemaphore(State& state, CUexternalSemaphore semaphore) {
  state.external_semaphores.remove(semaphore);
}

}  // namespace lockstep::engine::cpu::libcuda
