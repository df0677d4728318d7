#pragma once

#include <chrono>
#include <utility>

namespace lockstep {

/// The clock of a time limit. It leaves out the time for which the process was suspended or frozen.
class WaitClock {
 public:
  /// Call spent() more often than this: a longer gap is taken for a suspension.
  static constexpr std::chrono::milliseconds longest_pause{250};

  std::chrono::nanoseconds spent() {
    const auto before = std::exchange(last_, std::chrono::steady_clock::now());
    // Even such a gap counts a little, so that the limit comes on a machine that is too busy to look in time.
    return spent_ += last_ - before <= longest_pause ? last_ - before : longest_pause / 10;
  }

  bool has_passed(std::chrono::milliseconds limit) {
    return std::chrono::floor<std::chrono::milliseconds>(spent()) > limit;
  }

  /// Leaves out the time since the last call.
  void skip() { last_ = std::chrono::steady_clock::now(); }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
  std::chrono::nanoseconds spent_{};
};

}  // namespace lockstep
