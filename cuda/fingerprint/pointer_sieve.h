#pragma once

#include "cuda/fingerprint/page_kernels.h"
#include "cuda/fingerprint/shared_list.h"

namespace lockstep::cuda {

/// The addresses at which memory has ever been, as a bitmap of 32 MiB granules.
class Granules {
 public:
  static constexpr unsigned granule_bits = 25;

  /// Includes the address one past the end.
  void add(CUdeviceptr start, uint64_t size);
  bool may_hold(CUdeviceptr address) const {
    const uint64_t granule = address >> granule_bits;
    return granule >= first_ && granule <= last_ && (bits_[granule / 8] >> granule % 8 & 1) != 0;
  }

 private:
  friend class PointerSieve;

  Bytes bits_;
  uint64_t first_ = UINT64_MAX;
  uint64_t last_ = 0;
  uint64_t count_ = 0;
};

/// Finds on the GPU the pages that may hold a pointer or a handle, so that the host need read no others.
/// It belongs to the context that is current when it is made, and `driver` outlives it.
class PointerSieve {
 public:
  explicit PointerSieve(const Driver& driver);

  /// The indices of those `pages` that hold, at a multiple of four bytes, an address in `targets` or a tagged
  /// handle up to `highest_handle`. `targets` is the same object each time. Waits for `stream`.
  std::vector<size_t> sift(std::span<const PageSpan> pages, const Granules& targets, uint32_t highest_handle,
                           CUstream stream);

 private:
  const Driver& driver_;
  Owned<CUmodule> module_;
  CUfunction kernel_;
  Owned<CUdeviceptr> bits_;
  uint64_t granules_uploaded_ = 0;
  SharedList<PageSpan> spans_;
  SharedList<uint8_t> flags_;
};

}  // namespace lockstep::cuda
