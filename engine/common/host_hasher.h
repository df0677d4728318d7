#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "base/thread_pool.h"
#include "engine/common/page_history.h"

namespace lockstep::engine {

/// The entry in Description::workarounds of an engine that has to use a HostHasher.
std::string reads_back_because(const std::string& problem);

/// Hashes a device's pages by reading them back, for where no kernel can. The calling thread copies into
/// each of a ring of windows in turn, while all cores hash those that it has filled.
class HostHasher {
 public:
  /// Gives pinned memory, or null if the library has none: ordinary memory is then used.
  using Pin = std::function<std::shared_ptr<void>(size_t size)>;
  /// As Engine::read. Only the thread that calls hash() calls it.
  using Read = std::function<void(trace::ResourceId id, uint64_t offset, MutableByteView into)>;

  HostHasher(Pin pin, Read read) : pin_(std::move(pin)), read_(std::move(read)) {}

  /// The hash of each page of the runs, in order.
  std::vector<Hash> hash(std::span<const PageRun> runs);

  /// Enough that the fixed cost of a copy does not count.
  static constexpr size_t window_pages = 128;
  static constexpr size_t window_count = 8;

 private:
  struct Window {
    std::shared_ptr<void> memory;    ///< Allocated when first needed.
    std::atomic<uint64_t> jobs = 0;  ///< Those that have yet to finish reading it.

    void wait() const;
  };

  /// Waits until the window is free.
  uint8_t* claim(Window& window);
  void start_hashing(Window& window, std::span<Hash> hashes);
  void wait_for_all() const;

  Pin pin_;
  Read read_;
  std::array<Window, window_count> windows_;
  ThreadPool pool_;  ///< Last, so that its threads end before the windows do.
};

}  // namespace lockstep::engine
