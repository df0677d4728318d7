#pragma once

#include <algorithm>

#include "base/bytes.h"
#include "base/thread_pool.h"

namespace lockstep::compare {

/// Enough bytes to be worth a turn of another thread.
inline constexpr uint64_t chunk_bytes = 256 << 10;

/// Calls `body(start, end)` for the parts of [0, count), each `chunk` long but the last. Without a pool, all
/// run on the calling thread.
inline void for_each_chunk(ThreadPool* pool, uint64_t count, uint64_t chunk,
                           const std::function<void(uint64_t, uint64_t)>& body) {
  const auto run = [&](size_t nth) { body(nth * chunk, std::min(count, (nth + 1) * chunk)); };
  if (pool != nullptr) return pool->for_each(ceil_div(count, chunk), run);
  for (size_t nth = 0; nth < ceil_div(count, chunk); ++nth) run(nth);
}

}  // namespace lockstep::compare
