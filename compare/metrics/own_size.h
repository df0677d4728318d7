#pragma once

#include <memory>

#include "compare/metrics/block.h"

namespace lockstep::compare {

/// Finds Metrics::own_size, in step with the tasks of measure().
class SizeCensus {
 public:
  explicit SizeCensus(const Comparison& comparison);
  ~SizeCensus();

  /// Call it as soon as a task is measured, on any thread. If the census is likely to be wanted, it takes in
  /// the task's values while they are in the cache.
  void offer(size_t task, uint64_t max_steps);
  /// Takes in the other tasks, if MetricOptions::own_size and these figures call for it.
  std::optional<OwnSize> finish(const Metrics& metrics);

 private:
  struct Total;

  void take(size_t task);

  const Comparison& comparison_;
  std::unique_ptr<Total> total_;  ///< Null if it is never wanted.
};

}  // namespace lockstep::compare
