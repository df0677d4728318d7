#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include "base/error.h"

namespace lockstep::engine::cpu {

/// The time and the stack memory that one launch may use. Any thread may call it.
class Budget {
 public:
  using Clock = std::chrono::steady_clock;

  Budget(std::chrono::milliseconds time_limit, uint64_t stack_limit)
      : time_limit_(time_limit), stack_limit_(stack_limit) {}

  Clock::duration elapsed() const { return Clock::now() - start_; }
  bool is_late(Clock::time_point now = Clock::now()) const {
    return std::chrono::duration_cast<std::chrono::milliseconds>(now - start_) > time_limit_;
  }
  std::string time_limit_text() const { return fmt::format("the time limit of {} ms", time_limit_.count()); }

  /// Returns whether the bytes fit. They are counted even if not, so return_stack() is always due.
  bool take_stack(uint64_t bytes) { return (stack_bytes_ += bytes) <= stack_limit_; }
  void return_stack(uint64_t bytes) { stack_bytes_ -= bytes; }
  uint64_t stack_limit() const { return stack_limit_; }

 private:
  Clock::time_point start_ = Clock::now();
  std::chrono::milliseconds time_limit_;
  uint64_t stack_limit_;
  std::atomic<uint64_t> stack_bytes_ = 0;
};

}  // namespace lockstep::engine::cpu
