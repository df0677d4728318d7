#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <string>

#include "base/error.h"
#include "base/wait_clock.h"

namespace lockstep::engine::cpu {

/// The time and the stack memory that one launch may use. Any thread may call it.
class Budget {
 public:
  using Clock = std::chrono::steady_clock;

  Budget(std::chrono::milliseconds time_limit, uint64_t stack_limit)
      : time_limit_(time_limit), stack_limit_(stack_limit) {}

  Clock::duration elapsed() const { return Clock::now() - start_; }
  bool is_late(Clock::time_point now = Clock::now()) const {
    if (now >= next_look_.load(std::memory_order_relaxed)) look(now);
    return is_late_.load(std::memory_order_relaxed);
  }
  std::string time_limit_text() const { return fmt::format("the time limit of {} ms", time_limit_.count()); }

  /// Returns whether the bytes fit. They are counted even if not, so return_stack() is always due.
  bool take_stack(uint64_t bytes) { return (stack_bytes_ += bytes) <= stack_limit_; }
  void return_stack(uint64_t bytes) { stack_bytes_ -= bytes; }
  uint64_t stack_limit() const { return stack_limit_; }

 private:
  void look(Clock::time_point now) const {
    const std::lock_guard lock(mutex_);
    next_look_ = now + std::chrono::milliseconds(1);
    is_late_ = clock_.has_passed(time_limit_);
  }

  Clock::time_point start_ = Clock::now();
  std::chrono::milliseconds time_limit_;
  mutable std::mutex mutex_;  ///< For the clock.
  mutable WaitClock clock_;
  mutable std::atomic<Clock::time_point> next_look_ = start_;
  mutable std::atomic<bool> is_late_ = false;
  uint64_t stack_limit_;
  std::atomic<uint64_t> stack_bytes_ = 0;
};

}  // namespace lockstep::engine::cpu
