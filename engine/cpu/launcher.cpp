#include "engine/cpu/launcher.h"

#include <immintrin.h>

#include <algorithm>
#include <cfenv>
#include <list>
#include <new>
#include <numeric>
#include <random>

#include "engine/cpu/observe/hooks.h"
#include "engine/cpu/perturb/observations.h"
#include "engine/cpu/turns.h"
#include "engine/cpu/warp.h"

namespace lockstep::engine::cpu {
namespace {

using Clock = Budget::Clock;

constexpr uint64_t shared_limit = 227 << 10;
constexpr uint64_t block_limit = 1024;
/// More than any GPU holds at once.
constexpr uint64_t resident_warps = 1 << 14;
constexpr uint64_t resident_bytes = uint64_t{4} << 30;
/// A GPU starts blocks roughly in order, and kernels that wait for earlier blocks rely on it.
constexpr uint64_t narrow_window = 64;
constexpr uint64_t wide_window = 1 << 14;
constexpr std::chrono::microseconds brief_work{100};

/// The program that hosts the engine may have set another rounding mode, or flush-to-zero. MinGW's <cfenv>
/// leaves the vector unit's register as it is.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
    _mm_setcsr(_MM_MASK_MASK);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() {
    std::fesetenv(&saved_);
    _mm_setcsr(saved_vector_unit_);
  }

 private:
  std::fenv_t saved_{};
  unsigned saved_vector_unit_ = _mm_getcsr();
};

/// The numbers below `count`, in the order that `seed` stands for.
std::vector<uint32_t> shuffled(uint64_t count, uint64_t seed) {
  std::vector<uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (seed == 1) std::ranges::reverse(order);
  if (seed <= 1) return order;
  // Unlike std::shuffle, this is the same with every standard library.
  std::mt19937_64 random(seed);
  for (; count > 1; --count) std::swap(order[count - 1], order[random() % count]);
  return order;
}

uint64_t warps_per_block(const Grid& grid) {
  return ceil_div(grid.launch.block.count(), warp_size);
}

/// How many blocks can be under way at once.
uint64_t resident_limit(const Grid& grid) {
  const Program& program = grid.program;
  const uint64_t thread_bytes =
      program.slots.narrow * 4 + program.slots.wide * 8 + program.routines[0].frame_size;
  const uint64_t block_bytes = thread_bytes * warp_size * warps_per_block(grid) +
                               program.static_shared_bytes + grid.launch.shared_bytes;
  return std::max<uint64_t>(std::min(resident_bytes / block_bytes, resident_warps / warps_per_block(grid)),
                            1);
}

/// Blocks that communicate can change their order only along with their atomics.
bool may_reorder_blocks(const Grid& grid, Conditions::Flag how) {
  return grid.conditions.has_any(how) &&
         (!grid.program.blocks_communicate || grid.conditions.has_any(Conditions::free_atomics));
}

/// One launch. Workers start blocks in one order and run them side by side, each until it needs its turn.
/// A block that then stalls is parked, so that later ones can start; whoever has the turn resumes it.
class GridRunner {
 public:
  GridRunner(const Grid& grid, uint64_t seed, size_t workers)
      : grid_(grid),
        blocks_(grid.launch.grid.count()),
        window_(grid.program.blocks_communicate ? std::min(narrow_window, resident_limit(grid))
                                                : wide_window),
        warp_order_(
            shuffled(warps_per_block(grid), grid.conditions.has_any(Conditions::warps_backwards) ? 1 : seed)),
        turns_(blocks_, workers) {
    if (may_reorder_blocks(grid, Conditions::blocks_backwards)) seed = 1;
    full_window_ = shuffled(blocks_ >= window_ ? window_ : 0, seed);
    last_window_ = shuffled(blocks_ % window_, seed);
  }

  /// Before all work: runs the first two blocks by turns, so that an update which is not atomic gets lost.
  void start_in_step() {
    const DefaultFloatingPoint floating_point;
    std::list<std::unique_ptr<Block>> pair;
    for (; started_ < std::min<uint64_t>(blocks_, 2); ++started_)
      pair.emplace_back(std::make_unique<Block>(grid_, warp_order_))->start(block_at(started_), [] {});
    while (!pair.empty()) {
      pair.remove_if([&](std::unique_ptr<Block>& block) {
        const Block::Status status = block->run();
        if (status != Block::Status::finished) check_time(*block);
        if (status == Block::Status::stalled) parked_.push_back(std::move(block));
        return status != Block::Status::paused;
      });
    }
  }

  void work(size_t worker) {
    const DefaultFloatingPoint floating_point;
    std::unique_ptr<Block> block;
    while (const std::optional<uint64_t> position = turns_.next(worker)) {
      if (*position < started_ || is_left_out(*position)) continue;
      try {
        if (!run_new(block, *position) && worker != 0) break;
      } catch (const std::bad_alloc&) {
        turns_.fail(*position, std::make_exception_ptr(Unsupported(
                                   "the cpu engine ran out of memory in kernel " + grid_.program.name)));
      } catch (...) {
        turns_.fail(*position, std::current_exception());
      }
    }
    turns_.retire(worker);
  }

  /// After all work.
  void finish() {
    turns_.rethrow();
    const DefaultFloatingPoint floating_point;
    while (!parked_.empty()) resume_parked(blocks_);
  }

 private:
  uint64_t block_at(uint64_t position) const {
    const uint64_t start = round_down(position, window_);
    return start + (blocks_ - start >= window_ ? full_window_ : last_window_)[position - start];
  }

  bool is_left_out(uint64_t position) const {
    const Observer* observer = grid_.observations.observer;
    return observer != nullptr && !grid_.program.blocks_communicate &&
           !observer->needs_block(block_at(position));
  }

  /// Returns false if the block did so little before its turn that more than one core only costs time.
  bool run_new(std::unique_ptr<Block>& block, uint64_t position) {
    struct {
      uint64_t position;
      Clock::time_point start = Clock::now();
      bool worth_a_core = true;
    } attempt{position};
    if (!block) block = std::make_unique<Block>(grid_, warp_order_);
    block->start(block_at(position), [this, &attempt] {
      const bool brief = Clock::now() - attempt.start < brief_work;
      attempt.worth_a_core = !turns_.wait(attempt.position) || !brief;
    });
    if (grid_.budget.is_late(attempt.start)) fault_before_start(block->index());
    const bool finished = run(*block, position);
    if (!block->has_turn()) return true;
    if (!finished) parked_.push_back(std::move(block));
    if (finished || std::has_single_bit(parked_.size())) resume_parked(position);
    while (!finished && parked_.size() >= resident_limit(grid_)) resume_parked(position);
    return attempt.worth_a_core;
  }

  /// Returns whether the block has finished; else it has stalled.
  bool run(Block& block, uint64_t position) const {
    for (Block::Status status = block.run(); status != Block::Status::finished; status = block.run()) {
      turns_.check(position);
      check_time(block);
      if (status == Block::Status::stalled) return false;
    }
    return true;
  }

  void check_time(const Block& block) const {
    if (grid_.budget.is_late()) block.fault_where_stopped("still runs at " + grid_.budget.time_limit_text());
  }

  void resume_parked(uint64_t position) {
    while (parked_.remove_if([&](const std::unique_ptr<Block>& block) { return run(*block, position); }) !=
           0) {
    }
  }

  [[noreturn]] void fault_before_start(const trace::Dim3& block) const {
    fault_in(grid_, block, 0, grid_.program.routines[0].entry,
             "has yet to start at " + grid_.budget.time_limit_text());
  }

  const Grid& grid_;
  uint64_t blocks_;
  uint64_t started_ = 0;  ///< The positions below it were started in step.
  uint64_t window_;       ///< Blocks are shuffled in runs of this many.
  std::vector<uint32_t> full_window_;
  std::vector<uint32_t> last_window_;
  std::vector<uint32_t> warp_order_;
  Turns turns_;
  std::list<std::unique_ptr<Block>> parked_;
};

bool within(const trace::Dim3& size, const trace::Dim3& limit) {
  return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

void check_launch(const Grid& grid) {
  const Program& program = grid.program;
  const trace::Launch& launch = grid.launch;
  const auto refuse = [&](const std::string& what) {
    fail<Unsupported>("kernel {} is launched with {}", program.name, what);
  };
  const auto text = [](const trace::Dim3& size) {
    return fmt::format("{} x {} x {}", size.x, size.y, size.z);
  };
  if (!within(launch.grid, {INT32_MAX, 65535, 65535})) refuse("an impossible grid of " + text(launch.grid));
  if (!within(launch.block, {block_limit, block_limit, 64}) || launch.block.count() > block_limit) {
    refuse("an impossible block of " + text(launch.block));
  }
  const uint64_t shared =
      uint64_t{program.static_shared_bytes} - program.shared_gap_bytes + launch.shared_bytes;
  if (shared > shared_limit)
    refuse(fmt::format("{} bytes of shared memory, more than {}", shared, shared_limit));
  if (launch.parameters.size() < program.parameter_bytes) {
    refuse(fmt::format("{} bytes of parameters, but takes {}", launch.parameters.size(),
                       program.parameter_bytes));
  }
  if (launch.cluster && *launch.cluster != trace::Dim3{})
    refuse("clusters, which the cpu engine does not have");
  if (launch.cooperative && launch.grid.count() > resident_limit(grid)) {
    refuse(fmt::format("{} cooperating blocks, of which the cpu engine can hold {}", launch.grid.count(),
                       resident_limit(grid)));
  }
}

}  // namespace

void Launcher::run(const Grid& grid) {
  check_launch(grid);
  // A few blocks would all start at once, and so in no order.
  const bool is_serial =
      (grid.conditions.has_any(Conditions::blocks_backwards) && grid.launch.grid.count() <= narrow_window) ||
      grid.conditions.has_any(observing::instructions);
  const size_t workers =
      is_serial ? 1 : std::min({uint64_t{cores_}, grid.launch.grid.count(), resident_limit(grid)});
  GridRunner run(grid, seed_, workers);
  if (may_reorder_blocks(grid, Conditions::in_step)) run.start_in_step();
  if (workers == 1) {
    run.work(0);
  } else {
    if (!pool_) pool_.emplace(cores_);
    pool_->for_each(workers, [&](size_t worker) { run.work(worker); });
  }
  run.finish();
}

}  // namespace lockstep::engine::cpu
