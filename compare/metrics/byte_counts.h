#pragma once

#include "compare/metrics/metrics.h"

namespace lockstep::compare {

/// The same bytes of each side that is there.
Contents slice(const Contents& contents, uint64_t offset, uint64_t size);

ByteCounts count_bytes(const Contents& contents, ThreadPool* pool = nullptr, size_t pixel_bytes = 0);

}  // namespace lockstep::compare
