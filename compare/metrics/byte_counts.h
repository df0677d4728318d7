#pragma once

#include "compare/metrics/metrics.h"

namespace lockstep::compare {

/// How contents differ as plain bytes.
struct ByteCounts {
  uint64_t differing = 0;
  uint64_t first = 0;  ///< The first that differs, if any does.
  /// With `golden_before`: the differing bytes that only the golden step changed, and only the engine.
  uint64_t missed = 0;
  uint64_t extra = 0;
  uint64_t pixels = 0;  ///< Those that differ, if they were given a size.
};

ByteCounts count_bytes(const Contents& contents, ThreadPool* pool = nullptr, size_t pixel_bytes = 0);

}  // namespace lockstep::compare
