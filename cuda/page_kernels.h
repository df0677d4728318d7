#pragma once

// The host's side of the kernels that page_kernels.py writes.

#include "base/hash.h"
#include "cuda/owned.h"

namespace lockstep::cuda {

/// Where a page lies on the device.
struct alignas(16) PageSpan {
  CUdeviceptr address = 0;
  uint32_t size = 0;  ///< At most trace::page_size.
};

/// A page and its hash at the last sweep. A size of 0 marks a free slot.
struct PageSlot {
  PageSpan span;
  Hash hash;
};

struct alignas(16) ChangedSlot {
  Hash hash;
  uint32_t number = 0;  ///< The slot's index plus 1, so that 0 ends a list.
};

static_assert(sizeof(PageSpan) == 16 && sizeof(PageSlot) == 32 && sizeof(ChangedSlot) == 32);

class PageKernels {
 public:
  explicit PageKernels(const Driver& driver);

  /// Hashes the pages of `count` slots, updates the slots, and lists those that differed in `changes`.
  /// `counter` is a 32-bit word that holds `first_count`, and goes up by one for each.
  void hash(CUstream stream, CUdeviceptr slots, uint32_t count, CUdeviceptr changes, CUdeviceptr counter,
            uint32_t first_count) const;

  /// Copies the pages of `count` spans, padded with zeros, to `pages`.
  void gather(CUstream stream, CUdeviceptr spans, uint32_t count, CUdeviceptr pages) const;

 private:
  void launch(CUfunction kernel, uint32_t pages, CUstream stream, void** parameters) const;

  const Driver& driver_;
  Owned<CUmodule> module_;
  CUfunction hash_ = nullptr;
  CUfunction gather_ = nullptr;
};

}  // namespace lockstep::cuda
