#pragma once

#include <optional>

#include "engine/common/host_hasher.h"
#include "engine/hip/device_hasher.h"

namespace lockstep::engine::hip {

/// Page-locked host memory, or null if the runtime has none.
std::shared_ptr<void> pin(const Runtime& runtime, size_t size);

/// Finds the pages that changed: on the device, or by reading them back where the kernels for that do not
/// compile, do not load, compute wrongly or run out of memory.
class PageWatch {
 public:
  /// Arrays are tested only `with_arrays`. Throws an Error if the test leaves the device unusable.
  PageWatch(const Runtime& runtime, const Target& target, const Resources& resources, bool with_arrays);

  /// Why the device does not hash its pages; empty if it does.
  const std::string& problem() const { return problem_; }

  PageHistory& history() { return history_; }
  void untrack(trace::ResourceId id);

  /// As Array::round_strays(). Where the device hashes, only an array that has some is read back.
  Strays round_strays(trace::ResourceId id, Array& array);
  /// As Engine::changed_pages(). Call round_strays() first if a kernel has run.
  std::vector<trace::PageChange> sweep();

 private:
  /// Nothing if the device cannot do the work, which it is then never given again.
  template <class Work>
  std::optional<std::invoke_result_t<Work>> on_device(const Work& work);
  void fall_back(std::string problem);

  const Runtime& runtime_;
  const Resources& resources_;
  PageHistory history_;
  /// One of these two is there.
  std::optional<DeviceHasher> device_;
  std::unique_ptr<HostHasher> host_;
  std::string problem_;
};

}  // namespace lockstep::engine::hip
