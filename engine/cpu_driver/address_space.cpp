#include "engine/cpu_driver/address_space.h"

#include <new>

namespace lockstep::engine::cpu::libcuda {
namespace {

constexpr uint64_t first_device_address = 0x7f40'0000'0000;
constexpr int most_attempts = 4096;

}  // namespace

AddressClaim::AddressClaim(uint64_t size, Use use, uint64_t wish) : size_(size) {
  if (use == Use::host) {
    start_ = map_addresses(wish, size, PageAccess::read_write);
  } else {
    if (wish != 0) start_ = map_addresses(wish, size, PageAccess::none);
    for (int i = 0; start_ == 0 && i < most_attempts; ++i) {
      start_ = map_addresses(first_device_address - i * alignment, size, PageAccess::none);
    }
  }
  if (start_ == 0) throw std::bad_alloc();
}

AddressClaim::AddressClaim(const ExternalHandle& file, uint64_t size) : start_(file.map(size)), size_(size) {
  if (start_ == 0) throw std::bad_alloc();
}

AddressClaim::~AddressClaim() {
  unmap_addresses(start_, size_);
}

}  // namespace lockstep::engine::cpu::libcuda
