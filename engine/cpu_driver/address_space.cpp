#include "engine/cpu_driver/address_space.h"

#include <sys/mman.h>

#include <new>

namespace lockstep::engine::cpu::libcuda {
namespace {

constexpr uint64_t first_device_address = 0x7f40'0000'0000;
constexpr int most_attempts = 4096;

/// 0 on failure.
uint64_t map(uint64_t address, uint64_t size, int protection) {
  void* mapped = mmap(reinterpret_cast<void*>(address), size, protection,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return mapped == MAP_FAILED ? 0 : reinterpret_cast<uintptr_t>(mapped);
}

uint64_t claim_exactly(uint64_t address, uint64_t size, int protection = PROT_NONE) {
  const uint64_t start = map(address, size, protection);
  if (start == address) return start;
  if (start != 0) munmap(reinterpret_cast<void*>(start), size);
  return 0;
}

}  // namespace

AddressClaim::AddressClaim(uint64_t size, Use use, uint64_t wish) : size_(size) {
  if (use == Use::host) {
    start_ =
        wish == 0 ? map(0, size, PROT_READ | PROT_WRITE) : claim_exactly(wish, size, PROT_READ | PROT_WRITE);
  } else {
    if (wish != 0) start_ = claim_exactly(wish, size);
    for (int i = 0; start_ == 0 && i < most_attempts; ++i) {
      start_ = claim_exactly(first_device_address - i * alignment, size);
    }
  }
  if (start_ == 0) throw std::bad_alloc();
}

AddressClaim::AddressClaim(int descriptor, uint64_t size) : size_(size) {
  void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  start_ = reinterpret_cast<uintptr_t>(mapped);
}

AddressClaim::~AddressClaim() {
  munmap(reinterpret_cast<void*>(start_), size_);
}

}  // namespace lockstep::engine::cpu::libcuda
