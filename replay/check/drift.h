#pragma once

#include <map>

#include "base/thread_pool.h"
#include "replay/memory/buffers.h"
#include "trace/event.h"

namespace lockstep::replay {

/// The golden's and the engine's bytes, after a step and before it, for consecutive pages of one resource or
/// for a readback.
struct Span {
  uint64_t start = 0;
  ByteView golden;
  ByteView actual;                ///< With relocated pointers mapped back.
  ByteView golden_before;         ///< May be empty for a readback.
  MutableByteView actual_before;  ///< Empty if it is the same as `golden_before`.
  MutableByteView own_actual;     ///< `actual`, writable; empty if that is borrowed.

  uint64_t end() const { return start + golden.size(); }
  /// `size` bytes of each side, from `offset` into them.
  Span part(uint64_t offset, uint64_t size) const;
  Span page(uint64_t nth) const;
};

/// Starts and ends.
using ByteRanges = std::vector<std::pair<uint64_t, uint64_t>>;

/// The host writes exposed memory by the word, but a trace holds its writes by the page. This gives `actual`
/// only the words in which the golden went from `before` to `after`, so that the drift beside them stays.
void apply_input(ByteView before, ByteView after, MutableByteView actual);

/// The pages of a chained replay that differ from golden state within the policy. A difference is judged
/// once, at the step that makes it; this tells such a difference from a new one when it shows again.
///
/// Invariant: a page here is what the engine holds, and what the golden state holds.
class ToleratedDrift {
 public:
  struct Page {
    SharedPage golden;
    SharedPage actual;
    uint64_t unit = 1;  ///< The size of the widest value that was tolerated; a power of two.
    /// Bytes that no rule has accepted, in a chain that judges only outputs; empty if there are none. A copy
    /// of them inherits no tolerance.
    std::vector<bool> unjudged;

    /// Fills `unjudged` for a step that turned `old` (null if there was no drift) into this page.
    /// `accepted` says whether the step's own differences were within the policy.
    void mark_unjudged(const Page* old, bool accepted);
    /// Copies the engine's two sides to `span`, which is this page after a step and overlaps neither. It
    /// hides the drift in the values that neither side changed, except in the byte ranges `spared`.
    void copy_hiding(ByteView now, ByteView before, const Span& span, const ByteRanges& spared) const;
  };

  bool empty() const { return pages_.empty(); }
  const Page* find(trace::ResourceId id, uint64_t page) const;
  void keep(trace::ResourceId id, uint64_t index, Page page) { pages_[{id, index}] = std::move(page); }
  void forget(trace::ResourceId id, uint64_t page) { pages_.erase({id, page}); }
  /// Forgets what an event that the engine does not execute overwrites or destroys.
  void note(const trace::Event& event);
  /// The host has changed a drifted page's golden to `golden`. Updates the page as apply_input() does.
  void take_input(trace::ResourceId id, uint64_t index, ByteView golden);

  /// As Page::copy_hiding(), in place, for one page of a span.
  void hide_untouched(trace::ResourceId id, const Span& span, const ByteRanges& spared) const;
  /// Hides what `copy` brought into `target` of the drift in its source, where it did so byte for byte.
  /// Returns the widest unit of that drift; 0 if there was none.
  uint64_t hide_copied(const trace::Copy& copy, const Span& target, ThreadPool& pool) const;

 private:
  std::map<std::pair<trace::ResourceId, uint64_t>, Page> pages_;
};

}  // namespace lockstep::replay
