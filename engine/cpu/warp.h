#pragma once

#include <bit>

#include "engine/cpu/program.h"
#include "engine/cpu/texture.h"

namespace lockstep::engine::cpu {

template <class T>
struct alignas(64) Lanes : std::array<T, warp_size> {};

template <class Body>
void for_each_lane(LaneMask lanes, Body body) {
  for (; lanes != 0; lanes &= lanes - 1) body(static_cast<uint32_t>(std::countr_zero(lanes)));
}

/// The bit of each lane. Loops that read it vectorise where a shift by the lane would not.
constexpr Lanes<LaneMask> lane_bits = [] {
  Lanes<LaneMask> bits{};
  for (uint32_t lane = 0; lane < warp_size; ++lane) bits[lane] = 1U << lane;
  return bits;
}();

/// What all the threads of a launch share.
struct Grid {
  const Program& program;
  const trace::Launch& launch;
  const AddressSpace& memory;
  const Textures& textures;
};

struct Block {
  trace::Dim3 index;
  Bytes shared;
};

struct ThreadPosition {
  const trace::Launch& launch;
  trace::Dim3 block;
  trace::Dim3 thread;
  uint32_t lane = 0;
};

/// Thread or block `number`, with x counting fastest.
trace::Dim3 position_in(const trace::Dim3& size, uint64_t number);

/// The state of up to 32 threads, and the order in which they run.
///
/// Lanes at the same operation form a path. The path that is deepest in calls, and then earliest in the
/// code, runs first, so lanes that have diverged meet again as early as they can.
class Warp {
 public:
  enum class Status : uint8_t { finished, at_barrier, paused };

  Warp(const Grid& grid, Block& block);

  /// Becomes the warp whose lane 0 is `first_thread` of the block.
  void start(uint32_t first_thread);
  /// Runs until each lane has exited or is at a barrier, or pauses after many jumps backwards.
  Status run();
  /// The barrier at which all live lanes wait; a fault if they do not all wait at the same one.
  uint32_t barrier() const;
  void leave_barrier();
  /// A fault that names a thread which has not exited, and the line at which it stands.
  [[noreturn]] void fault_where_stopped(const std::string& what) const;

  // The rest is for operations.

  const Grid& grid() const { return grid_; }
  Block& block() { return block_; }
  Bytes& local_memory(uint32_t lane) { return threads_[lane].local; }
  /// The lanes that execute the current operation.
  LaneMask active() const { return active_; }

  template <class Word>
  Lanes<Word>& file(Slot slot) {
    if constexpr (sizeof(Word) == 8) {
      return wide_[slot];
    } else {
      return narrow_[slot];
    }
  }
  Lanes<uint32_t>& narrow(Slot slot) { return narrow_[slot]; }
  Lanes<uint64_t>& wide(Slot slot) { return wide_[slot]; }

  /// Writes the active lanes.
  template <class Word>
  void commit(Slot slot, const Lanes<Word>& values) {
    Lanes<Word>& to = file<Word>(slot);
    const LaneMask lanes = active_;
    if (lanes == all_lanes) {
      to = values;
    } else {
      for (uint32_t lane = 0; lane < warp_size; ++lane) {
        const Word keep = (lanes & lane_bits[lane]) == 0 ? ~Word{0} : 0;
        to[lane] = (to[lane] & keep) | (values[lane] & ~keep);
      }
    }
  }

  /// The lanes, active or not, in which a predicate holds.
  LaneMask where(Slot predicate) const {
    LaneMask lanes = 0;
    for (uint32_t lane = 0; lane < warp_size; ++lane) lanes |= narrow_[predicate][lane] & lane_bits[lane];
    return lanes;
  }

  void jump(uint32_t target);
  void exit();
  /// `callees` is a wide slot with the address that each lane calls.
  void call(const CallSite& site, Slot callees);
  void return_from_call();
  void wait_at_barrier(uint32_t barrier);
  /// Whether every live lane named in the narrow slot `members` is here. If not, the active lanes wait
  /// and repeat the operation later. With `anywhere` it is enough that they all wait at such an operation.
  bool converge(Slot members, bool anywhere = false);

  [[noreturn]] void fault(uint32_t lane, const std::string& what) const;

 private:
  enum class Wait : uint8_t { none, turn, lanes_here, lanes_anywhere, barrier };

  struct Path {
    LaneMask lanes = 0;
    uint32_t next = 0;   ///< An index in Program::ops.
    uint32_t depth = 0;  ///< In calls.
    Wait wait = Wait::none;
    uint32_t awaited = 0;  ///< A barrier, or lanes.
  };

  struct Call {
    const CallSite* site = nullptr;
    uint32_t callee = 0;
    uint32_t return_to = 0;
    uint32_t caller_stack = 0;    ///< The size of local memory before the call.
    std::vector<uint64_t> saved;  ///< The callee's registers, if it was already running.
  };

  struct Thread {
    Bytes local;
    std::vector<Call> calls;
  };

  /// Moves `path.lanes` from the running path to another.
  void split(const Path& path);
  void add(const Path& path);
  bool choose_path();
  bool wake_paths();
  void run_path();
  void enter(uint32_t lane, const CallSite& site, uint32_t callee);
  uint32_t leave(uint32_t lane);
  [[noreturn]] void fault_at(uint32_t op, uint32_t lane, const std::string& what) const;

  const Grid& grid_;
  Block& block_;
  std::vector<Lanes<uint32_t>> narrow_;
  std::vector<Lanes<uint64_t>> wide_;
  std::array<Thread, warp_size> threads_;
  uint32_t first_thread_ = 0;
  LaneMask live_ = 0;
  LaneMask active_ = 0;
  Path running_;
  uint32_t run_until_ = 0;   ///< The running path stops here, where it may meet another.
  std::vector<Path> paths_;  ///< All the others.
  uint32_t steps_left_ = 0;  ///< Jumps backwards and calls, until the next pause.
};

}  // namespace lockstep::engine::cpu
