#pragma once

#include <chrono>
#include <optional>

#include "base/thread_pool.h"
#include "engine/cpu/warp.h"

namespace lockstep::engine::cpu {

/// Runs the blocks of a launch, on several cores where their order cannot matter.
class Launcher {
 public:
  explicit Launcher(std::chrono::milliseconds time_limit) : time_limit_(time_limit) {}

  /// Of several blocks that fail, the first in the grid is the one reported.
  void run(const Grid& grid);

 private:
  std::chrono::milliseconds time_limit_;
  std::optional<ThreadPool> pool_;  ///< Started by the first launch that can use it.
};

}  // namespace lockstep::engine::cpu
