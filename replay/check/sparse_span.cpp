#include "replay/check/sparse_span.h"

#include <algorithm>
#include <numeric>

namespace lockstep::replay {
namespace {

using trace::page_size;

/// Less than this is loaded whole, so that a report can show it.
constexpr uint64_t least_sparse_bytes = most_bytes_measured / 8;

bool needs_every_byte(const compare::RuleMatch& match) {
  return match.declared || !match.rule->masks.empty();
}

}  // namespace

ByteRanges parts_to_load(uint64_t start, uint64_t end, const TouchedPages::mapped_type& touched,
                         const std::vector<compare::RuleMatch>& matches,
                         const std::optional<compare::Guess>& guess) {
  if (end - start < least_sparse_bytes) return {{start, end}};
  ByteRanges needed;
  // With a page to each side, for a pixel that crosses into it.
  const auto need = [&](uint64_t from, uint64_t to) {
    from = round_down(from - std::min(from, page_size), page_size);
    needed.emplace_back(std::clamp(from, start, end),
                        std::clamp(round_up(to + page_size, page_size), start, end));
  };
  need(start, start);
  need(end, end);
  for (const auto& [index, page] : touched) need(index * page_size, (index + uint64_t{1}) * page_size);
  uint64_t period = page_size;
  const auto need_range = [&](uint64_t offset, const image::Layout& layout, bool whole) {
    need(offset, whole ? offset + layout.bytes() : offset);
    if (!whole && period < end) period = std::lcm(period, layout.pixel_bytes());
  };
  for (const compare::RuleMatch& match : matches) {
    const auto page = touched.lower_bound(match.offset / page_size);
    if (page != touched.end() && page->first * page_size < match.end())
      need_range(match.offset, match.layout, needs_every_byte(match));
  }
  if (guess) need_range(guess->offset, guess->layout, guess->layout.rows() > 1);

  std::ranges::sort(needed);
  ByteRanges parts{{start, start}};
  for (const auto& [from, to] : needed) {
    const uint64_t last = parts.back().second;
    if (from >= last + period) parts.emplace_back(last + round_down(from - last, period), to);
    parts.back().second = std::max(parts.back().second, to);
  }
  return parts;
}

SparseSpan::SparseSpan(const Span& joined, const ByteRanges& parts) : joined_(joined) {
  uint64_t packed = 0;
  for (const auto& [start, end] : parts) {
    if (!parts_.empty()) gaps_.push_back({parts_.back().end(), start - parts_.back().end()});
    parts_.emplace_back(joined.part(packed, end - start)).start = start;
    packed += end - start;
  }
}

std::vector<compare::Difference> SparseSpan::judge(const compare::Target& target,
                                                   std::vector<compare::RuleMatch> matches,
                                                   const compare::Contents& contents,
                                                   compare::CheckOptions options) const {
  if (gaps_.empty()) return compare::judge(target, matches, contents, options);
  std::vector<compare::RuleMatch> packed;
  for (compare::RuleMatch& match : matches) {
    if (pack(match.offset, match.layout)) packed.push_back(std::move(match));
  }
  if (options.guess && !pack(options.guess->offset, options.guess->layout)) options.guess.reset();
  for (compare::StoredKind& kind : options.stored) kind.start = pack(kind.start);
  options.evidence_budget = nullptr;
  std::vector<compare::Difference> differences = compare::judge(target, packed, contents, options);
  for (compare::Difference& difference : differences) unpack(difference);
  return differences;
}

uint64_t SparseSpan::pack(uint64_t byte) const {
  uint64_t removed = 0;
  for (const Gap& gap : gaps_) removed += std::min(byte - std::min(byte, gap.start), gap.size);
  return byte - removed;
}

uint64_t SparseSpan::unpack(uint64_t byte) const {
  for (const Gap& gap : gaps_) byte += byte >= gap.start ? gap.size : 0;
  return byte;
}

bool SparseSpan::pack(uint64_t& offset, image::Layout& layout) const {
  const uint64_t end = pack(offset + layout.bytes());
  offset = pack(offset);
  if (end - offset == layout.bytes()) return true;
  layout.width = (end - offset) / layout.pixel_bytes();
  return layout.rows() == 1 && layout.width != 0;
}

void SparseSpan::unpack(compare::Difference& difference) const {
  const uint64_t offset = std::exchange(difference.offset, unpack(difference.offset));
  difference.first_byte = unpack(difference.first_byte);
  if (!difference.layout || difference.layout->rows() != 1) return;
  const uint64_t size = difference.layout->pixel_bytes();
  const auto column = [&](uint64_t x) { return (unpack(offset + x * size) - difference.offset) / size; };
  difference.layout->width = column(difference.layout->width - 1) + 1;
  compare::Metrics& metrics = *difference.metrics;
  for (compare::WorstPixel& pixel : metrics.worst) pixel.at.x = column(pixel.at.x);
  if (metrics.box) metrics.box = {{column(metrics.box->first.x)}, {column(metrics.box->last.x)}};
}

}  // namespace lockstep::replay
