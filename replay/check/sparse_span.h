#pragma once

// A step may write a few values far apart in a huge buffer. Only values that changed count there, so the
// pages between them need not be loaded.

#include "compare/policy/rule_check.h"
#include "replay/check/drift.h"
#include "replay/memory/memory.h"

namespace lockstep::replay {

/// The parts of a buffer's bytes from `start` to `end` that its judging needs, as starts and ends in
/// ascending order. The gaps between them are whole pages and whole pixels.
ByteRanges parts_to_load(uint64_t start, uint64_t end, const TouchedPages::mapped_type& touched,
                         const std::vector<compare::RuleMatch>& matches,
                         const std::optional<compare::Guess>& guess);

/// Such parts, laid end to end.
class SparseSpan {
 public:
  /// `joined` holds the bytes of `parts`, which parts_to_load() gave.
  SparseSpan(const Span& joined, const ByteRanges& parts);
  explicit SparseSpan(const Span& whole) : SparseSpan(whole, {{whole.start, whole.end()}}) {}

  const Span& joined() const { return joined_; }
  const std::vector<Span>& parts() const { return parts_; }
  /// As compare::judge(), for contents that are laid out as joined() is. All positions are the resource's
  /// own.
  std::vector<compare::Difference> judge(const compare::Target& target,
                                         std::vector<compare::RuleMatch> matches,
                                         const compare::Contents& contents,
                                         compare::CheckOptions options) const;

 private:
  struct Gap {
    uint64_t start = 0;
    uint64_t size = 0;
  };

  uint64_t pack(uint64_t byte) const;
  uint64_t unpack(uint64_t byte) const;
  /// Returns whether the range keeps its meaning: one with a shape does not if it holds a gap.
  bool pack(uint64_t& offset, image::Layout& layout) const;
  void unpack(compare::Difference& difference) const;

  Span joined_;
  std::vector<Span> parts_;
  std::vector<Gap> gaps_;
};

}  // namespace lockstep::replay
