#pragma once

#include <array>

#include "replay/check/sparse_span.h"

namespace lockstep::replay {

/// Lays out the sides of what a step wrote, each as one buffer. A span lasts until the next load, and no
/// longer than the pages that it was made from.
class SpanLoader {
 public:
  SpanLoader(const trace::Reader& reader, const trace::State& state, const ToleratedDrift& drift,
             ThreadPool& pool)
      : reader_(reader), state_(state), drift_(drift), pool_(pool) {}

  /// Call it for a step that is to be loaded, before the state takes it in.
  void remember_before(const trace::Step& step);

  /// Nothing if the trace lacks a page. Given `spared`, it hides the untouched drift outside those ranges.
  /// Otherwise it hides none, and borrows no `actual`, so that the caller can.
  std::optional<SparseSpan> load(trace::ResourceId id, const ByteRanges& parts,
                                 const TouchedPages::mapped_type& touched,
                                 const std::optional<ByteRanges>& spared);
  /// `with_before` gives it zeros as the golden before the step.
  Span load_readback(const trace::Copy& readback, MutableByteView received, bool with_before);

 private:
  struct Page;

  Page find(const PageId& id, const TouchedPages::mapped_type& touched) const;

  const trace::Reader& reader_;
  const trace::State& state_;
  const ToleratedDrift& drift_;
  ThreadPool& pool_;
  std::vector<std::pair<PageId, Hash>> before_;  ///< Of the pages that the golden changed; sorted.
  std::array<Scratch, 4> sides_;
};

}  // namespace lockstep::replay
