#pragma once

#include <cstdint>
#include <functional>
#include <map>

namespace lockstep::engine::cpu {

/// Under Conditions::late_copies: what a block's bulk copies and wgmma leave to be done when they are
/// awaited.
class LateWork {
 public:
  enum class Kind : uint8_t {
    loads,     ///< Their owner is the host address of an mbarrier.
    stores,    ///< A thread's number.
    products,  ///< The number of a warp's first thread.
  };
  using Queue = std::pair<Kind, uint64_t>;

  /// Runs `work` at once if so much is pending that the kernel is evidently not waiting for it.
  void add(Queue queue, std::function<void()> work);
  /// Closes a group of the queue's work.
  void commit(Queue queue);
  /// Runs the queue's work, if at least `commits` groups have been closed since it was added.
  void finish(Queue queue, uint64_t commits);
  void clear() { pending_.clear(); }

 private:
  struct Pending {
    std::function<void()> work;
    uint64_t commits = 0;
  };

  std::multimap<Queue, Pending> pending_;
};

}  // namespace lockstep::engine::cpu
