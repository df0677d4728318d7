#pragma once

#include <cstdint>

#include "base/os/mapping.h"

namespace lockstep::engine::cpu::libcuda {

/// Addresses that the process holds, so that no host pointer ever equals a device address.
class AddressClaim {
 public:
  enum class Use : uint8_t { device, host };

  /// Claims them at `wish` if that is not 0 and is free; else near 0x7f..., where NVIDIA's allocations lie.
  /// The host can touch the memory only for Use::host, where a wish must be met. Throws std::bad_alloc.
  AddressClaim(uint64_t size, Use use, uint64_t wish = 0);
  /// Maps the first `size` bytes of a file, shared with whoever else maps it. Throws std::bad_alloc.
  AddressClaim(const ExternalHandle& file, uint64_t size);
  AddressClaim(const AddressClaim&) = delete;
  AddressClaim& operator=(const AddressClaim&) = delete;
  ~AddressClaim();

  uint64_t start() const { return start_; }

  /// A device claim that is not at its wish starts at a multiple of this.
  static constexpr uint64_t alignment = uint64_t{4} << 30;

 private:
  uint64_t start_ = 0;
  uint64_t size_;
};

}  // namespace lockstep::engine::cpu::libcuda
