#pragma once

#include <array>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/cpu/grid.h"
#include "engine/cpu/perturb/late_work.h"

namespace lockstep::engine::cpu {

/// Those that a kernel can name. After them comes one for each warpgroup.
constexpr uint32_t barrier_count = 16;
constexpr uint32_t warpgroup_size = 128;

/// The predicates that threads have brought to a barrier.
struct Votes {
  uint32_t in_favour = 0;
  uint32_t cast = 0;
};

/// The warps of one block, its shared memory and its barriers. It is used for one block after another.
class Block {
 public:
  enum class Status : uint8_t {
    finished,
    paused,
    stalled,  ///< It seems to wait for another block.
  };

  /// Warps take their turns in `warp_order`, which must outlive the block.
  Block(const Grid& grid, std::span<const uint32_t> warp_order);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  /// Becomes block `number` of the grid. `await_turn` is called at most once, by take_turn().
  void start(uint64_t number, std::function<void()> await_turn);
  /// Runs for a bounded time.
  Status run();
  bool has_turn() const { return has_turn_; }
  /// Throws a Fault that names a thread which has not exited, and its current line.
  [[noreturn]] void fault_where_stopped(const std::string& what) const;

  // The rest is for operations.

  const trace::Dim3& index() const { return index_; }
  uint64_t number() const { return number_; }
  Bytes& shared_memory() { return shared_; }
  /// The byte that unset memory holds there.
  uint8_t junk(Conditions::Flag where) const { return grid_.conditions.has_any(where) ? junk_ : 0; }
  /// Pointers that the block stored while they lay outside their resource.
  std::set<uint64_t>& stray_pointers() { return stray_pointers_; }
  /// A hash of the block's atomics so far, in their order.
  uint64_t& atomic_order() { return atomic_order_; }
  LateWork& late_work() { return late_work_; }

  /// Call before an operation that other blocks are meant to see, such as an atomic. It waits until all
  /// earlier blocks are done, so such operations happen in the same order on any number of cores.
  void take_turn() {
    if (has_turn_) return;
    await_turn_();
    has_turn_ = true;
  }
  void note_stall() { stalled_ = true; }

  /// Where `op` last found memory; an empty region if that is not known.
  Region& recent_region(const Op& op) {
    Recent& recent = recent_[reinterpret_cast<uintptr_t>(&op) / 32 % recent_.size()];
    if (recent.op != &op) recent = {&op, {}};
    return recent.region;
  }

 private:
  using WarpMask = uint32_t;

  struct Barrier {
    uint32_t threads = 0;  ///< 0 for all that have not exited.
    uint32_t arrived = 0;  ///< Warps.
    WarpMask waiting = 0;
    Votes votes;
  };

  struct Recent {
    const Op* op = nullptr;
    Region region;
  };

  /// Runs a warp, and notes in the masks of the round why it stopped.
  void advance(uint32_t number, bool may_interrupt);
  void arrive(uint32_t number);
  void release_if_complete(Barrier& barrier);

  const Grid& grid_;
  std::span<const uint32_t> warp_order_;
  uint64_t number_ = 0;
  trace::Dim3 index_;
  uint8_t junk_ = 0;
  Bytes shared_;
  std::vector<std::unique_ptr<Warp>> warps_;  ///< Null before a warp starts and after it finishes.
  std::vector<std::unique_ptr<Warp>> spare_;
  WarpMask live_ = 0;
  WarpMask waiting_ = 0;
  // In a round, each warp that is ready runs to a barrier, its end or a pause.
  WarpMask yielded_ = 0;  ///< The round goes on with these.
  WarpMask held_ = 0;     ///< These end it, in ascending order.
  WarpMask paused_ = 0;
  std::array<Barrier, barrier_count + 1024 / warpgroup_size> barriers_;
  std::function<void()> await_turn_;
  bool has_turn_ = false;
  bool stalled_ = false;
  uint32_t pauses_ = 0;
  std::array<Recent, 512> recent_;
  std::set<uint64_t> stray_pointers_;
  uint64_t atomic_order_ = 0;
  LateWork late_work_;
};

}  // namespace lockstep::engine::cpu
