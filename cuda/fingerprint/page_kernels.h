#pragma once

// The host's side of the kernels that page_kernels.py writes.

#include <span>

#include "base/hash.h"
#include "cuda/owned.h"

namespace lockstep::cuda {

/// Where a page lies on the device.
struct alignas(16) PageSpan {
  CUdeviceptr address = 0;  ///< In a surface: its handle, with the page's index in the upper half.
  uint32_t size = 0;        ///< At most trace::page_size.
  uint32_t row_bytes = 0;   ///< Of the surface; 0 in linear memory.
};

/// A page and its hash at the last sweep. A size of 0 marks a free slot.
struct PageSlot {
  PageSpan span;
  Hash hash;
};

static_assert(sizeof(PageSpan) == 16 && sizeof(PageSlot) == 32);

/// The slots [first, end) of a table.
struct SlotRun {
  uint32_t first = 0;
  uint32_t end = 0;
};

class PageKernels {
 public:
  /// A PageSpan may lie in a surface only if `surfaces` is true.
  PageKernels(const Driver& driver, bool surfaces);

  /// Hashes the pages of `runs` in the table `slots`, and updates it. For each slot that differed, stores at
  /// its index the Hash in `hashes` and the byte 1 in `changed`.
  void hash(CUstream stream, CUdeviceptr slots, std::span<const SlotRun> runs, CUdeviceptr hashes,
            CUdeviceptr changed) const;

  /// Copies the pages of `count` spans, padded with zeros, to `pages`.
  void gather(CUstream stream, CUdeviceptr spans, uint32_t count, CUdeviceptr pages) const;

 private:
  const Driver& driver_;
  Owned<CUmodule> module_;
  CUfunction hash_ = nullptr;
  CUfunction gather_ = nullptr;
};

}  // namespace lockstep::cuda
