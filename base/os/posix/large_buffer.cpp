#include "base/os/large_buffer.h"

#include <sys/mman.h>

#include "base/memory_limit.h"

namespace lockstep {

LargeBuffer::LargeBuffer(size_t size) {
  if (size == 0) return;
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw OutOfMemory();
  ::madvise(memory, size, MADV_HUGEPAGE);  // Only a hint.
  memory_ = {static_cast<uint8_t*>(memory), Unmap{size}};
}

void LargeBuffer::Unmap::operator()(uint8_t* memory) const {
  ::munmap(memory, size);
}

}  // namespace lockstep
