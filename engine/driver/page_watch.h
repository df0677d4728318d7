#pragma once

#include <optional>

#include "cuda/fingerprint/fingerprinter.h"
#include "engine/common/host_hasher.h"

namespace lockstep::engine::driver {

/// Page-locked host memory, or null if the library has none.
std::shared_ptr<void> pin(const cuda::Driver& driver, size_t size);

/// Finds the pages that changed: with the Fingerprinter, or by reading all memory back where its kernel does
/// not load, does not launch or computes wrongly.
class PageWatch {
 public:
  /// Except on a shim, a device on which that kernel fails is an Error. A shim's surfaces are under test, so
  /// they are not used for hashing. `read` reads a tracked resource back. With a `known_problem` the kernel
  /// is not tried.
  PageWatch(const cuda::Driver& driver, bool is_shim, const std::string& known_problem,
            const HostHasher::Read& read);

  /// Why the device cannot hash its pages; empty if it does.
  const std::string& problem() const { return problem_; }

  /// As in Fingerprinter.
  void track(const cuda::Memory& memory);
  void untrack(trace::ResourceId id);
  void release_handles();
  std::vector<trace::PageChange> sweep();

 private:
  std::optional<cuda::Fingerprinter> fingerprinter_;
  std::string problem_;

  // Only without a fingerprinter.
  PageHistory history_;
  std::optional<HostHasher> host_;
};

}  // namespace lockstep::engine::driver
