#pragma once

#include <array>
#include <map>
#include <memory>

#include "cuda/fingerprint/fingerprinter.h"
#include "cuda/fingerprint/pointer_sieve.h"
#include "cuda/owned.h"

namespace lockstep::capture {

/// The driver's result, if `error` means that a kernel faulted, or that the driver has shut down.
std::optional<cuda::CUresult> fault_in(const std::exception& error);

/// Pinned memory that a copy is on its way to, and the event that says when it has arrived.
struct Staging {
  cuda::Owned<void*> memory;
  cuda::Owned<cuda::CUevent> arrived;
  uint64_t capacity = 0;
};

/// One of the program's contexts, with what the interposer keeps in it. All of that is made on first use,
/// with the context current, and is left for the driver to free along with the context.
class Context {
 public:
  /// `handle` must be current.
  Context(const cuda::Driver& driver, cuda::CUcontext handle);

  /// The driver has destroyed the context, and all that was kept in it.
  void abandon();

  const cuda::Driver& driver() const { return driver_; }
  cuda::CUcontext handle() const { return handle_; }
  cuda::CUdevice device() const { return device_; }
  /// 90 for sm_90.
  uint32_t architecture() const;

  /// Memory that LiveResource::is_exposed() has its own fingerprinter, because it is swept at other times.
  cuda::Fingerprinter& fingerprinter(bool exposed = false);
  bool has_fingerprinter(bool exposed = false) const { return fingerprinters_[exposed ? 1 : 0] != nullptr; }
  /// See Fingerprinter::release_handles().
  void release_handles();

  trace::Limits limits;

  // These three work on a private stream, so they wait for none of the program's work.
  void zero(const cuda::Memory& memory);
  Bytes read(const cuda::Memory& memory);
  /// See PointerSieve::sift().
  std::vector<size_t> sift(std::span<const cuda::PageSpan> pages, const cuda::Granules& targets,
                           uint32_t highest_handle);

  /// Queues on `stream` a copy of a box of `memory`, tightly packed.
  Staging stage(const cuda::Memory& memory, const trace::Place& place, const trace::Extent& extent,
                cuda::CUstream stream);
  /// Keeps staging memory for reuse, because freeing pinned memory waits for the device.
  void recycle(Staging staging);

  /// Where kernels see `host`, which is registered if need be; 0 if the driver cannot map it.
  cuda::CUdeviceptr map(MutableByteView host);

 private:
  cuda::CUstream private_stream();
  Staging take_staging(uint64_t size);

  /// A copy, which abandon() blanks so that the members release nothing.
  cuda::Driver driver_;
  cuda::CUcontext handle_;
  cuda::CUdevice device_ = 0;
  cuda::CUstream stream_ = nullptr;
  std::array<std::unique_ptr<cuda::Fingerprinter>, 2> fingerprinters_;
  std::optional<cuda::PointerSieve> sieve_;
  std::multimap<uint64_t, Staging> spare_staging_;
  bool can_map_ = true;
};

/// Makes a context current for a while.
class ContextScope {
 public:
  ContextScope(const cuda::Driver& driver, cuda::CUcontext context);
  explicit ContextScope(const Context& context) : ContextScope(context.driver(), context.handle()) {}
  ContextScope(const ContextScope&) = delete;
  ~ContextScope();

 private:
  const cuda::Driver& driver_;
  bool pushed_ = false;
};

}  // namespace lockstep::capture
