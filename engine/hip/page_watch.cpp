#include "engine/hip/page_watch.h"

#include "engine/hip/self_test.h"

namespace lockstep::engine::hip {

std::shared_ptr<void> pin(const Runtime& runtime, size_t size) {
  void* memory = nullptr;
  if (runtime.hipHostMalloc(&memory, size, 0) != Status::success) return nullptr;
  return {memory, runtime.hipHostFree};
}

PageWatch::PageWatch(const Runtime& runtime, const Target& target, const Resources& resources,
                     bool with_arrays)
    : runtime_(runtime), resources_(resources) {
  try {
    test_hashing(runtime, device_.emplace(runtime, target), with_arrays);
  } catch (const Error& error) {
    // After a fault every call fails, and the first port to run would be blamed.
    if (!test_memory(runtime).empty()) fail("it stopped working in the test of hashing: {}", error.what());
    fall_back(error.what());
  }
}

void PageWatch::untrack(trace::ResourceId id) {
  history_.untrack(id);
  if (device_) device_->forget(id);
}

template <class Work>
std::optional<std::invoke_result_t<Work>> PageWatch::on_device(const Work& work) {
  try {
    if (device_) return work();
  } catch (const Unsupported& error) {
    fall_back(error.what());
  } catch (const Fault& fault) {
    // The step had finished, so the fault is not its own.
    fail("the device failed while it hashed pages: {}", fault.what());
  }
  return std::nullopt;
}

Strays PageWatch::round_strays(trace::ResourceId id, Array& array) {
  if (!is_widened(array.shape().format)) return {};
  if (on_device([&] { return device_->count_strays(id, array); }) == uint64_t{0}) return {};
  return array.round_strays();
}

std::vector<trace::PageChange> PageWatch::sweep() {
  return history_.sweep([&](std::span<const PageRun> runs) {
    std::optional<std::vector<Hash>> hashes = on_device([&] { return device_->hash(resources_, runs); });
    return hashes ? std::move(*hashes) : host_->hash(runs);
  });
}

void PageWatch::fall_back(std::string problem) {
  problem_ = std::move(problem);
  device_.reset();
  host_ = std::make_unique<HostHasher>([this](size_t size) { return pin(runtime_, size); },
                                       [this](trace::ResourceId id, uint64_t offset, MutableByteView into) {
                                         resources_.at(id).read(offset, into);
                                       });
}

}  // namespace lockstep::engine::hip
