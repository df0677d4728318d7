#pragma once

#include <atomic>
#include <deque>
#include <memory>

#include "replay/memory/last_seen.h"

namespace lockstep::replay {

/// Decompresses the goldens that the next steps are likely to need, on cores that would else wait for the
/// engine. A page that differed when it was last compared is likely to differ again.
///
/// No result depends on it: a page is checked against its hash, and damage is left for the
/// Reader to report.
class ReadAhead {
 public:
  ReadAhead(const trace::Reader& reader, ThreadPool& pool) : reader_(reader), pool_(pool) {}

  /// The events that follow are the trace's own, from this chunk on. Until then nothing is read ahead.
  void start_at(uint64_t chunk);
  /// Call it for every step, before it is compared.
  void note(const trace::Step& step);
  /// Starts on the steps after the one that was noted last.
  void start(const LastSeen& last_seen);

  /// A whole page as the step noted last leaves it; nothing if it was not foreseen. Safe on many threads.
  SharedPage golden(const PageId& page, const Hash& hash);
  /// How many pages golden() has given, each counted once.
  uint64_t pages_used() const { return pages_used_; }

 private:
  struct Batch;

  /// Null after the last step.
  const trace::Step* next_step();

  const trace::Reader& reader_;
  ThreadPool& pool_;
  uint64_t next_chunk_ = UINT64_MAX;
  uint64_t steps_noted_ = 0;  ///< Counted from the start of the trace.
  uint64_t last_step_ = 0;
  std::deque<trace::Step> decoded_;             ///< Those that have no batch yet.
  std::deque<std::shared_ptr<Batch>> batches_;  ///< In the order of their steps.
  std::atomic<uint64_t> pages_used_ = 0;
};

}  // namespace lockstep::replay
