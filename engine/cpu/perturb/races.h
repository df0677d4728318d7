#pragma once

#include <mutex>
#include <unordered_map>

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

/// Makes a fault of two races that no order of threads is sure to show: blocks that update one address of
/// global memory without an atomic, and an atomic on a word of shared memory that another warp has just set.
///
/// An access counts as ordered after another if, in between, its warp or block has done anything by which it
/// could have learned of that one. So a race may be missed, but synchronised code never faults.
/// Safe on many threads.
class Races {
 public:
  static bool are_sought(const Conditions& conditions) {
    return conditions.has_any(Conditions::in_step) && !conditions.has_any(Conditions::free_atomics);
  }

  // Each of these emits nothing unless races are sought.

  /// Before `store`, which writes elements of `type`.
  static void watch_store(Decoder& d, Op store, Type type);
  /// Before `atomic`.
  static void watch_atomic(Decoder& d, Op atomic);
  /// After the operations of any instruction.
  static void watch_signals(Decoder& d);

  void begin_launch();
  /// When the warp starts, and after each barrier.
  void begin_phase(Warp& warp);

 private:
  /// A plain store.
  struct Store {
    uint64_t author = 0;  ///< A block in global memory, a warp in shared memory.
    uint64_t time = 0;
    uint64_t value = 0;  ///< A hash, in global memory.
  };

  struct WarpState {
    bool has_started = false;
    bool is_signalled = false;  ///< Since its last barrier.
    uint64_t informed = 0;      ///< The time of its last barrier or signal.
  };

  struct BlockState {
    uint64_t number = 0;
    uint64_t informed = 0;  ///< The time of its last signal through global memory.
    std::array<WarpState, 32> warps;
    std::unordered_map<uint64_t, Store> shared;  ///< By word.
  };

  BlockState& state_of(Warp& warp);
  template <class Word>
  void update_global(Warp& warp, const Op& op);
  void store_shared(Warp& warp, const Op& op);
  void check_atomic(Warp& warp, const Op& op);
  void signal(Warp& warp, const Op& op);
  template <void (Races::*Body)(Warp&, const Op&)>
  static void run(Warp& warp, const Op& op);

  std::mutex mutex_;
  uint64_t clock_ = 0;
  std::unordered_map<const Block*, BlockState> blocks_;
  std::unordered_map<uint64_t, Store> updates_;  ///< By address.
};

}  // namespace lockstep::engine::cpu
