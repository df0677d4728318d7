#pragma once

// A GPU promises nothing about unset memory or the order of threads. An engine that simulates one can choose
// them, and so show that a kernel relies on one choice.

#include <chrono>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "trace/event.h"

namespace lockstep::engine {

/// How a launch departs from the usual run, in which unset memory holds zeros and threads go in order.
struct Conditions {
  enum Flag : uint32_t {
    junk_shared = 1 << 0,
    junk_local = 1 << 1,
    junk_registers = 1 << 2,
    junk_heap = 1 << 3,
    finite_junk = 1 << 4,    ///< Junk is huge numbers, and not NaNs, which `min` and `max` ignore.
    late_copies = 1 << 5,    ///< An asynchronous copy arrives only when the thread waits for it.
    global_bounds = 1 << 6,  ///< Overruns are listed.
    shared_bounds = 1 << 7,  ///< Variables in shared memory have gaps between them.
    blocks_backwards = 1 << 8,
    warps_backwards = 1 << 9,
    lanes_backwards = 1 << 10,  ///< In some warps each lane runs alone, until it has to wait for another.
    lanes_forwards = 1 << 11,
    in_step = 1 << 12,  ///< A warp lets the others catch up before it stores, and so do the first two blocks.
    /// Atomics follow the changed order too. Without this they keep the usual one as far as can be, since
    /// sound kernels may depend on it.
    free_atomics = 1 << 13,
    hashes_atomics = 1 << 14,
  };

  uint32_t flags = 0;
  std::chrono::milliseconds extra_time{};  ///< On top of the time limit.

  bool has_any(uint32_t wanted) const { return (flags & wanted) != 0; }
};

/// Accesses through a pointer into one resource that landed in another. 0 stands for a variable that is no
/// resource.
struct Overrun {
  trace::ResourceId from = 0;
  trace::ResourceId into = 0;
  bool writes = false;
  uint64_t first = 0;  ///< The lowest and highest offset in `into` at which an access starts.
  uint64_t last = 0;
  bool from_its_end = false;  ///< The pointer may as well have been the one to the end of `into`.
  std::string place;          ///< The kernel, thread and line of the access at `first`.
};

/// What some launches did.
struct Outcome {
  struct Page {
    trace::ResourceId resource = 0;  ///< 0 in a variable that is no resource.
    void* memory = nullptr;          ///< Only the engine may follow it.
    uint32_t index = 0;

    friend auto operator<=>(const Page&, const Page&) = default;
  };

  std::map<Page, Bytes> changes;
  std::string fault;          ///< Empty unless one faulted.
  bool used_atomics = false;  ///< Or other means by which blocks communicate.
  // With Conditions::hashes_atomics.
  uint64_t atomics = 0;       ///< Of which threads executed which atomics.
  uint64_t atomic_order = 0;  ///< Of their order within each block.
  // With Conditions::global_bounds.
  std::vector<Overrun> overruns;
  std::set<trace::ResourceId> pointed_to;  ///< By the pointers through which anything was accessed.
};

/// An Engine is also this if its Traits say `perturbs`.
class Perturbable {
 public:
  virtual ~Perturbable() = default;

  /// Calls `work`, whose launches run under `conditions`, and then puts all memory back as it was. `work` may
  /// bind variables, and must make or destroy no other resource. A Fault ends up in the outcome.
  virtual Outcome attempt(const Conditions& conditions, const std::function<void()>& work) = 0;
  /// Makes the changes of an attempt. No resource or module may have gone since.
  virtual void adopt(const Outcome& outcome) = 0;
};

}  // namespace lockstep::engine
