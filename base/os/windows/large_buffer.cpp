#include "base/os/large_buffer.h"

#include "base/memory_limit.h"
#include "base/os/windows/system.h"

namespace lockstep {

LargeBuffer::LargeBuffer(size_t size) {
  if (size == 0) return;
  void* memory = ::VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (memory == nullptr) throw OutOfMemory();
  memory_ = {static_cast<uint8_t*>(memory), Unmap{size}};
}

void LargeBuffer::Unmap::operator()(uint8_t* memory) const {
  ::VirtualFree(memory, 0, MEM_RELEASE);
}

}  // namespace lockstep
