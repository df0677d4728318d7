#include "engine/cpu/launcher.h"

#include <algorithm>
#include <cfenv>

namespace lockstep::engine::cpu {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint64_t shared_limit = 227 << 10;
constexpr uint64_t block_limit = 1024;

/// The program that hosts the engine may have set another rounding mode, or flush-to-zero.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

/// Runs blocks one after another on one core.
class BlockRunner {
 public:
  BlockRunner(const Grid& grid, Clock::time_point start, std::chrono::milliseconds time_limit)
      : grid_(grid), start_(start), time_limit_(time_limit) {}

  void run(uint64_t number) {
    block_.index = position_in(grid_.launch.grid, number);
    block_.shared.assign(grid_.program.static_shared_bytes + grid_.launch.shared_bytes, 0);
    for (uint32_t thread = 0; thread < grid_.launch.block.count(); thread += warp_size) {
      // A warp that finishes at once leaves its registers, still in the cache, to the next.
      if (idle_.empty()) idle_.push_back(std::make_unique<Warp>(grid_, block_));
      std::unique_ptr<Warp> warp = std::move(idle_.back());
      idle_.pop_back();
      warp->start(thread);
      if (thread == 0) check_time(*warp);
      advance(std::move(warp));
    }
    while (!paused_.empty() || !waiting_.empty()) {
      if (paused_.empty()) complete_barrier();
      for (auto& warp : std::exchange(paused_, {})) advance(std::move(warp));
    }
  }

 private:
  using Warps = std::vector<std::unique_ptr<Warp>>;

  void advance(std::unique_ptr<Warp> warp) {
    const Warp::Status status = warp->run();
    if (status == Warp::Status::finished) return idle_.push_back(std::move(warp));
    if (status == Warp::Status::at_barrier) return waiting_.push_back(std::move(warp));
    check_time(*warp);
    paused_.push_back(std::move(warp));
  }

  /// Every thread has exited or waits, and those that have exited count as arrived.
  void complete_barrier() {
    check_time(*waiting_[0]);
    const uint32_t barrier = waiting_[0]->barrier();
    for (const auto& warp : waiting_) {
      if (warp->barrier() != barrier) warp->fault_where_stopped("waits at a barrier that cannot complete");
      warp->leave_barrier();
    }
    paused_.swap(waiting_);
  }

  void check_time(const Warp& warp) const {
    if (std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start_) > time_limit_) {
      warp.fault_where_stopped(fmt::format("still runs at the time limit of {} ms", time_limit_.count()));
    }
  }

  const Grid& grid_;
  Clock::time_point start_;
  std::chrono::milliseconds time_limit_;
  Block block_;
  Warps idle_;
  Warps paused_;
  Warps waiting_;
};

bool within(const trace::Dim3& size, const trace::Dim3& limit) {
  return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

void check_launch(const Program& program, const trace::Launch& launch) {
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
  const uint64_t shared = uint64_t{program.static_shared_bytes} + launch.shared_bytes;
  if (shared > shared_limit)
    refuse(fmt::format("{} bytes of shared memory, more than {}", shared, shared_limit));
  if (launch.parameters.size() < program.parameter_bytes) {
    refuse(fmt::format("{} bytes of parameters, but takes {}", launch.parameters.size(),
                       program.parameter_bytes));
  }
  if (launch.cluster && *launch.cluster != trace::Dim3{})
    refuse("clusters, which the cpu engine does not have");
  if (launch.cooperative && launch.grid.count() > 1)
    refuse("cooperating blocks, which the cpu engine does not have");
}

}  // namespace

void Launcher::run(const Grid& grid) {
  check_launch(grid.program, grid.launch);
  const Clock::time_point start = Clock::now();
  const uint64_t blocks = grid.launch.grid.count();

  struct Failure {
    uint64_t block = UINT64_MAX;
    std::exception_ptr error;
  };
  std::vector<Failure> failures(grid.program.ordered_blocks ? 1 : std::min<uint64_t>(core_count(), blocks));
  std::atomic<uint64_t> next_block = 0;
  // Blocks are taken in order, so when one fails, every earlier one has been started and will end.
  const auto work = [&](size_t worker) {
    const DefaultFloatingPoint floating_point;
    BlockRunner runner(grid, start, time_limit_);
    for (uint64_t block = next_block++; block < blocks; block = next_block++) {
      try {
        runner.run(block);
      } catch (...) {
        failures[worker] = {block, std::current_exception()};
        next_block = blocks;
      }
    }
  };
  if (failures.size() == 1) {
    work(0);
  } else {
    if (!pool_) pool_.emplace();
    pool_->for_each(failures.size(), work);
  }
  const Failure& first = *std::ranges::min_element(failures, {}, &Failure::block);
  if (first.error) std::rethrow_exception(first.error);
}

}  // namespace lockstep::engine::cpu
