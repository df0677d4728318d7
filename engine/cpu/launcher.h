#pragma once

#include <optional>

#include "base/thread_pool.h"
#include "engine/cpu/grid.h"

namespace lockstep::engine::cpu {

/// Runs the blocks of a launch on all cores. The results of a kernel without races do not depend on how
/// many there are.
class Launcher {
 public:
  /// `seed` orders blocks and warps: 0 from first to last, 1 backwards, and any other value shuffles them.
  /// A launch's conditions go before it.
  Launcher(uint64_t seed, unsigned cores) : seed_(seed), cores_(cores) {}

  /// Of several blocks that fail, the first in that order is the one reported.
  void run(const Grid& grid);

 private:
  uint64_t seed_;
  unsigned cores_;
  std::optional<ThreadPool> pool_;  ///< Started by the first launch that can use it.
};

}  // namespace lockstep::engine::cpu
