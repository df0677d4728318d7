#pragma once

// Where nearly every step differs, gigabytes pass through a replay. Fresh memory would cost more in page
// faults and zeroing than all the comparing, so these use the same memory again and again.

#include <functional>
#include <memory>

#include "base/scratch.h"

namespace lockstep::replay {

/// `to` is at least as large. GCC 12's std::ranges::copy() would move a span's bytes one at a time.
inline void copy_bytes(ByteView from, MutableByteView to) {
  if (!from.empty()) std::memcpy(to.data(), from.data(), from.size());
}

/// A page's bytes, which never change and are not copied with it. Safe on many threads.
class SharedPage {
 public:
  SharedPage() = default;
  /// Of at most trace::page_size.
  explicit SharedPage(ByteView bytes);
  /// A whole page, which `fill` writes.
  explicit SharedPage(const std::function<void(MutableByteView)>& fill);

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  ByteView view() const { return {memory_.get(), size_}; }
  SharedPage first(size_t size) const;

 private:
  friend class PageRun;

  std::shared_ptr<uint8_t> memory_;
  size_t size_ = 0;
};

/// Room for SharedPages that lie end to end, so that they can be read as one buffer. All of it stays in use
/// while one of them lives; past a limit on such memory, each page gets its own.
class PageRun {
 public:
  /// A longer run could use up that memory by itself.
  static constexpr size_t most_pages = 1024;

  explicit PageRun(size_t pages);

  /// Each is filled at most once. Safe on many threads.
  SharedPage fill(size_t nth, const std::function<void(MutableByteView)>& write) const;

 private:
  std::shared_ptr<LargeBuffer> memory_;
};

/// The memory that PageRuns may take for the sake of speed alone. LastSeen may hold as much.
uint64_t affordable_bytes();

}  // namespace lockstep::replay
