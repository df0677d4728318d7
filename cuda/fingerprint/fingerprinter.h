#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cuda/loader.h"
#include "cuda/transfer.h"

namespace lockstep::cuda {

/// Finds the pages that changed by hashing them on the GPU, where the previous hashes stay too.
///
/// It belongs to the context that is current when it is made, which must be current for every call, the
/// destructor included. It works on a non-blocking stream of its own, so the caller first waits for the
/// work whose effects it wants to see, or passes that work's stream. Not thread-safe.
class Fingerprinter {
 public:
  /// Loads the kernels and checks their hashes against the host's; throws Error if they differ.
  /// With `may_use_surfaces`, 2D arrays that allow it are read in place. Others are copied for each sweep.
  explicit Fingerprinter(const Driver& driver, bool may_use_surfaces = true);
  ~Fingerprinter();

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
  void abandon();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace lockstep::cuda
