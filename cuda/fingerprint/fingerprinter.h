#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "cuda/fingerprint/shared_list.h"
#include "cuda/fingerprint/slot_allocator.h"
#include "cuda/fingerprint/tracked.h"
#include "cuda/loader.h"
#include "cuda/transfer.h"

namespace lockstep::cuda {

/// Finds the pages that changed by hashing them on the GPU, where the previous hashes stay too.
///
/// It belongs to the context that is current when it is made, which must be current for every call, the
/// destructor included. It works on a non-blocking stream of its own, so the caller first waits for the
/// work whose effects it wants to see, or passes that work's stream. Not thread-safe.
///
/// Each page of each resource has a PageSlot in one table on the device. Tracking and untracking touch
/// only that resource's slots, at the next sweep and on its stream.
class Fingerprinter {
 public:
  /// Loads the kernels and checks their hashes against the host's; throws Error if they differ.
  /// With `may_use_surfaces`, 2D arrays that allow it are read in place. Others are copied for each sweep.
  explicit Fingerprinter(const Driver& driver, bool may_use_surfaces = true);
  Fingerprinter(const Fingerprinter&) = delete;

  /// The next sweep reports every page of `memory` that is not zeros. Any address and size will do, but
  /// the id must be new.
  void track(const Memory& memory);
  /// Call before the memory is freed.
  void untrack(trace::ResourceId id);

  /// A sweep hashes all tracked memory, as trace::hash_page does, and returns the pages whose hash has
  /// changed since the last sweep, ordered by resource and page. With `after`, the sweep is queued on that
  /// stream, and one wait covers it and the work before it; a fault of that work throws DriverError.
  std::vector<trace::PageChange> sweep(std::optional<CUstream> after = std::nullopt);
  /// Sweeps only those of `ids` that are tracked. Changes in other resources are left for a later sweep.
  std::vector<trace::PageChange> sweep_only(std::span<const trace::ResourceId> ids,
                                            std::optional<CUstream> after = std::nullopt);

  /// Destroys this object's own surfaces. Call it before making a texture or a surface, which then gets the
  /// handle that it would get if nothing were being fingerprinted.
  void release_handles();

  /// Copies pages[i], padded with zeros, to into + i * trace::page_size, and waits. Call it straight after
  /// a sweep: a copied array's pages are those which that sweep saw. `device_address` is where kernels see
  /// `into` (cuMemHostGetDevicePointer), 16-byte aligned: one kernel then writes all pages. With 0, runs of
  /// pages are copied.
  void fetch(std::span<const trace::PageChange> pages, uint8_t* into, CUdeviceptr device_address = 0);

  /// The context is gone, and all that this object held with it: the destructor will call nothing.
  void abandon() { driver_ = {}; }

 private:
  CUdeviceptr slot_address(uint32_t slot) const { return table_.get() + uint64_t{slot} * sizeof(PageSlot); }
  const PageKernels& kernels() const { return surface_kernels_ ? *surface_kernels_ : kernels_; }
  bool can_read_surfaces();
  /// Makes again those that release_handles() gave up, and puts the new handles in their slots.
  void restore_surfaces(CUstream stream);
  void grow_table(CUstream stream);
  /// Afterwards every slot below slots_.end() is either a live page's or marked free.
  void update_table(CUstream stream);
  void copy_to_scratch(const Memory& array, CUstream stream) const;
  /// `runs` ascend, and do not overlap.
  std::vector<trace::PageChange> hash(std::span<const SlotRun> runs, CUstream stream);
  size_t flags_offset() const { return size_t{capacity_} * sizeof(Hash); }
  /// Leaves the flags clear for the next sweep.
  std::vector<trace::PageChange> take_changes(std::span<const SlotRun> runs);
  const Tracked& owner_of(uint32_t slot) const;
  PageSpan span_of(const trace::PageChange& page) const;
  /// One copy for each run of neighbouring pages in a resource. spans_ holds their spans.
  void copy_runs(std::span<const trace::PageChange> pages, uint8_t* into) const;
  /// No copy names a page of an array, so the first `count` of spans_ go through a buffer.
  void gather_and_copy(size_t count, uint8_t* into);

  /// A copy, so that abandon() can blank it.
  Driver driver_;
  PageKernels kernels_;
  std::optional<PageKernels> surface_kernels_;
  bool has_tried_surfaces_;
  Owned<CUstream> stream_;

  std::unordered_map<trace::ResourceId, Tracked> tracked_;
  /// Each array is in one of these: it is copied to scratch for each sweep, or read in place.
  std::unordered_set<trace::ResourceId> copied_;
  std::unordered_set<trace::ResourceId> with_surface_;
  std::unordered_set<trace::ResourceId> without_surface_;
  std::map<uint32_t, const Tracked*> by_first_slot_;

  SlotAllocator slots_;
  Owned<CUdeviceptr> table_;
  uint32_t capacity_ = 0;
  /// What the table has yet to learn: new resources, and the first and end slots of those that are gone.
  std::unordered_set<trace::ResourceId> added_;
  std::vector<std::pair<uint32_t, uint32_t>> freed_;
  /// Sources of copies, kept until the stream has drained.
  std::vector<std::vector<PageSlot>> uploads_;

  /// A hash for each slot of the table, and then a byte for each that says whether it has changed. Reading
  /// them in order needs no sorting. When the table doubles, so does this, which clears it.
  SharedList<uint8_t> changes_;
  size_t last_changes_ = 0;
  Owned<CUdeviceptr> gathered_;
  SharedList<PageSpan> spans_;
};

}  // namespace lockstep::cuda
