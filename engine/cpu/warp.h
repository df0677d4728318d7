#pragma once

#include <array>
#include <bit>
#include <string>
#include <vector>

#include "engine/cpu/block.h"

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

/// Throws the Fault of a block's thread number `thread`, at an index in Program::ops.
[[noreturn]] void fault_in(const Grid& grid, const trace::Dim3& block, uint32_t thread, uint32_t op,
                           const std::string& what);

/// The state of up to 32 threads, and the order in which they run.
///
/// Lanes at the same operation form a path. The path that is deepest in calls, and then earliest in the
/// code, runs first, so lanes that have diverged meet again as early as they can.
class Warp {
 public:
  enum class Status : uint8_t {
    finished,
    at_barrier,
    paused,
    yielded,  ///< See yield().
    held,     ///< See hold().
  };

  /// A cp.async that has yet to arrive.
  struct LateCopy {
    uint32_t lane = 0;
    uint32_t commits = 0;  ///< How many groups its thread has committed since.
    uint8_t* to = nullptr;
    uint32_t size = 0;
    std::array<uint32_t, 4> words{};
  };

  /// Where the lanes that an operation names have to be.
  enum class Meeting : uint8_t {
    here,
    anywhere,  ///< At any operation that meets in this way.
    /// At operations with the same handler, mode and count. These have up to four narrow sources and two
    /// narrow results; the warp runs them as one.
    alike,
  };

  struct Arrival {
    uint32_t barrier = 0;
    uint32_t threads = 0;  ///< 0 for all.
    bool waits = false;
    Votes votes;
  };

  Warp(const Grid& grid, Block& block);
  Warp(const Warp&) = delete;
  Warp& operator=(const Warp&) = delete;
  ~Warp() { grid_.budget.return_stack(stack_bytes_); }

  /// Becomes the warp whose lane 0 is `first_thread` of the block.
  void start(uint32_t first_thread);
  /// Runs until each lane has exited or is at a barrier, or pauses after many jumps backwards. Only if it
  /// `may_interrupt` does it yield or hold.
  Status run(bool may_interrupt);
  /// What the warp brings to the barrier. Valid after run() has returned `at_barrier`.
  const Arrival& arrival() const { return arrival_; }
  void leave_barrier(const Votes& votes);
  /// Throws a Fault that names a thread which has not exited, and its current line.
  [[noreturn]] void fault_where_stopped(const std::string& what) const;

  // The rest is for operations.

  const Grid& grid() const { return grid_; }
  Block& block() { return block_; }
  uint32_t first_thread() const { return first_thread_; }
  Bytes& local_memory(uint32_t lane) { return threads_[lane].local; }
  /// The lane's stack frame for a routine that it is running.
  uint8_t* frame(uint32_t routine, uint32_t lane) {
    return threads_[lane].local.data() + wide_[grid_.program.routines[routine].frame][lane];
  }
  /// The block's votes at the last barrier.
  const Votes& votes() const { return votes_; }
  /// A clock that runs only while it is read, so that it reads the same in every run.
  uint64_t tick() { return clock_ += 1024; }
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
  [[gnu::always_inline]] void commit(Slot slot, const Lanes<Word>& values) {
    Lanes<Word>& to = file<Word>(slot);
    const LaneMask lanes = active_;
    if (lanes == all_lanes) {
      // GCC would assign 16 bytes at a time, and the next operation would stall on reading 32.
      using Chunk [[gnu::vector_size(32), gnu::may_alias]] = uint32_t;
#pragma GCC unroll 8
      for (size_t i = 0; i < sizeof to / sizeof(Chunk); ++i)
        reinterpret_cast<Chunk*>(&to)[i] = reinterpret_cast<const Chunk*>(&values)[i];
    } else {
      for (uint32_t lane = 0; lane < warp_size; ++lane) {
        const Word keep = (lanes & lane_bits[lane]) == 0 ? ~Word{0} : 0;
        to[lane] = (to[lane] & keep) | (values[lane] & ~keep);
      }
    }
  }

  /// The lanes, active or not, in which a predicate holds.
  [[gnu::always_inline]] LaneMask where(Slot predicate) const {
    LaneMask lanes = 0;
    for (uint32_t lane = 0; lane < warp_size; ++lane) lanes |= narrow_[predicate][lane] & lane_bits[lane];
    return lanes;
  }

  /// Sends active lanes to an index in Program::ops.
  void jump(LaneMask lanes, uint32_t target) {
    const bool backwards = target < running_.next;
    if (backwards) take_step(running_.next - target);
    if (backwards && steps_left_ == 0) {
      split({lanes, target, running_.depth, --patience_ == 0 ? Wait::turn : Wait::none});
    } else if (lanes == running_.lanes && (!backwards || paths_.empty())) {
      running_.next = target;
    } else {
      split({lanes, target, running_.depth});
    }
  }
  /// Faults if the launch is past its time limit.
  void check_time();
  void exit();
  /// `callees` is a wide slot with the address that each lane calls.
  void call(const CallSite& site, Slot callees);
  void return_from_call();
  /// Makes a lane's local memory `size` bytes long, while it is in `routine`.
  void resize_stack(uint32_t lane, uint32_t routine, uint64_t size);
  /// The active lanes wait for the rest of the warp, which then arrives as one.
  void arrive(const Arrival& arrival);

  /// Whether every live lane named in the narrow slot `members` is here. If not, the active lanes wait
  /// and repeat the operation later.
  [[gnu::always_inline]] bool converge(Slot members, Meeting meeting = Meeting::here) {
    LaneMask common = all_lanes;
    for (uint32_t lane = 0; lane < warp_size; ++lane) common &= narrow_[members][lane];
    return (common == all_lanes && active_ == live_) || gather(members, meeting);
  }

  /// Notes that `op` has looked at `address` for another thread's write. Lanes that keep looking at the same
  /// one let others run, and if it is `global`, other blocks too.
  void poll(const Op& op, uint64_t address, bool global);

  // For a changed order; see perturb/scheduling.cpp.

  /// If the warp's lanes run apart, lets only the first or last one that is not blocked go on.
  void part();
  /// Ends the running apart, until the next barrier.
  void rejoin();
  /// Lets the other warps run.
  void yield();
  /// Before an atomic: waits until the block resumes such warps in their usual order.
  void hold();
  std::vector<LateCopy>& late_copies() {
    return late_copies_;
  }

  /// Names the kernel, the lane's thread and the current line.
  std::string place_of(uint32_t lane) const;
  [[noreturn]] void fault(uint32_t lane, const std::string& what) const;
  /// Throws Unsupported, naming the kernel and the line.
  [[noreturn]] void refuse(const std::string& why) const;

 private:
  static constexpr uint32_t operations_between_time_checks = 1 << 14;

  enum class Wait : uint8_t { none, turn, lanes_here, lanes_anywhere, lanes_alike, barrier };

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
    uint64_t peak = 0;  ///< The most bytes that its stack has held, beyond the kernel's frame.
  };

  /// Counts a jump backwards or a call, worth about `operations`. The time is checked by operations and not
  /// at pauses, since the steps between two pauses can take any time.
  void take_step(uint32_t operations) {
    if (steps_left_ != 0) --steps_left_;
    if ((unclocked_ += operations) > operations_between_time_checks) [[unlikely]]
      check_time();
  }
  /// Call before a lane's stack grows to `bytes`, and refuses if the launch's budget lacks them.
  void reserve_stack(uint32_t lane, uint64_t bytes);
  /// Moves `path.lanes` from the running path to another.
  void split(const Path& path);
  void add(const Path& path);
  /// At the start, and after each barrier.
  void begin_phase();
  void interrupt(Status why);
  bool choose_path();
  bool wake_paths();
  bool gather(Slot members, Meeting meeting);
  bool exchange_between_paths();
  void check_arrival();
  [[gnu::always_inline]] inline static void run_path(Warp& warp, const Op& first);
  void enter(uint32_t lane, const CallSite& site, uint32_t callee);
  uint32_t leave(uint32_t lane);

  const Grid& grid_;
  Block& block_;
  Handler run_path_;
  std::vector<Lanes<uint32_t>> narrow_;  ///< The program's slots, then those of exchange_between_paths().
  std::vector<Lanes<uint64_t>> wide_;
  std::array<Thread, warp_size> threads_;
  uint32_t first_thread_ = 0;
  LaneMask live_ = 0;
  LaneMask active_ = 0;
  Path running_;             ///< Between runs it has lanes only if they are all, and paths_ is empty.
  uint32_t run_until_ = 0;   ///< The running path stops here, where it may meet another.
  std::vector<Path> paths_;  ///< Every path but running_.
  uint32_t steps_left_ = 0;  ///< Jumps backwards and calls, until the next pause.
  uint32_t patience_ = 0;    ///< Pauses, until looping lanes let those behind the loop go on without them.
  uint32_t unclocked_ = 0;   ///< Operations since the time was checked.
  bool stacks_used_ = true;
  uint64_t stack_bytes_ = 0;  ///< The sum of the threads' peaks, which the budget has given.
  Arrival arrival_;
  Votes votes_;
  uint64_t clock_ = 0;
  std::array<uint64_t, 8> polls_{};  ///< Hashes of recent operations and addresses.
  uint32_t repeated_polls_ = 0;
  Status pause_ = Status::paused;  ///< What run() returns when the steps are used up.
  bool may_interrupt_ = false;
  uint32_t partings_left_ = 0;  ///< The lanes run apart unless it is 0.
  uint32_t yields_left_ = 0;
  std::vector<LateCopy> late_copies_;
};

}  // namespace lockstep::engine::cpu
