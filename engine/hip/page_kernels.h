#pragma once

// The host's side of page_kernels.hip.

#include <span>

#include "engine/hip/modules.h"

namespace lockstep::engine::hip {

/// Bytes of linear memory, at any alignment, whose first starts a page.
struct DeviceRun {
  Address start = 0;
  uint64_t size = 0;        ///< Not 0.
  uint64_t first_page = 0;  ///< How many pages the runs before it have. PageKernels::hash() sets it.
};

class PageKernels {
 public:
  /// Compiles them for `target`, and loads them. Throws Unsupported if either cannot be done.
  PageKernels(const Runtime& runtime, Target target);

  /// The hash of each page of the runs, in order. Only the runs and the hashes cross the bus.
  std::vector<Hash> hash(std::vector<DeviceRun> runs);

  /// As narrow() of backing.h, for `count` texels on the device. Returns how many are stray.
  uint64_t narrow(Address floats, Address texels, uint64_t count);

 private:
  template <class... Parameters>
  void launch(const char* name, uint64_t blocks, const Parameters&... parameters);

  const Runtime& runtime_;
  Modules modules_;
  NativeModule listing_;
  Scratch runs_{runtime_};
  Scratch results_{runtime_};
};

}  // namespace lockstep::engine::hip
