#include "compare/policy/rule_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "compare/evidence.h"
#include "compare/policy/backstop.h"
#include "compare/policy/python_metric.h"

namespace lockstep::compare {
namespace {

/// How much of untyped data is kept as evidence.
constexpr uint64_t untyped_evidence_bytes = 4096;

/// The first differing value that the rule lets count; `from` if there is none.
uint64_t first_counted_byte(const Rule& rule, const image::Layout& layout, const Contents& contents,
                            uint64_t from) {
  for (uint64_t row = from / layout.pitch(); row < layout.rows(); ++row) {
    const uint64_t y = row % layout.height;
    for (uint64_t x = 0; x < layout.width; ++x) {
      const uint64_t at = layout.offset(x, row);
      if (std::memcmp(&contents.golden[at], &contents.actual[at], layout.pixel_bytes()) == 0) continue;
      if (is_masked(rule.masks, x, y)) continue;
      for (uint32_t channel = 0; channel < layout.channels; ++channel) {
        if ((rule.channels.empty() || std::ranges::binary_search(rule.channels, channel)) &&
            channel_bits(layout.element, &contents.golden[at], channel) !=
                channel_bits(layout.element, &contents.actual[at], channel)) {
          return at + uint64_t{channel} * element_bytes(layout.element);
        }
      }
    }
  }
  return from;
}

/// Contents in which some bytes are hidden: identical, and changed by neither side.
class MaskedView {
 public:
  explicit MaskedView(const Contents& contents) : contents_(contents) {}

  const Contents& contents() const { return contents_; }

  void hide(uint64_t start, uint64_t end) {
    if (start >= end) return;
    if (actual_.empty()) {
      own(contents_.actual, actual_);
      own(contents_.golden_before, golden_before_);
      own(contents_.actual_before, actual_before_);
    }
    for (Bytes* bytes : {&actual_, &golden_before_, &actual_before_}) {
      if (!bytes->empty()) std::copy_n(&contents_.golden[start], end - start, &(*bytes)[start]);
    }
  }

 private:
  static void own(ByteView& view, Bytes& copy) {
    copy.assign(view.begin(), view.end());
    view = copy;
  }

  Contents contents_;
  Bytes actual_;
  Bytes golden_before_;
  Bytes actual_before_;
};

/// A metric that could not be computed says nothing against the step.
bool is_blamed(const Difference& difference) {
  return std::ranges::any_of(difference.violations,
                             [](const Violation& violation) { return violation.limit != metric_error; });
}

class RuleChecker {
 public:
  RuleChecker(const Target& target, const Contents& contents, const CheckOptions& options)
      : target_(target), contents_(contents), options_(options) {}

  std::vector<Difference> run(const std::vector<RuleMatch>& matches) {
    std::vector<const RuleMatch*> judged;
    for (const RuleMatch& match : matches) {
      // The bytes of a match that cannot be judged fall to the rest.
      if (!match.problem.empty() || !holds(match.offset, match.layout.bytes())) continue;
      check_match(match, judged);
      judged.push_back(&match);
    }
    judge_rest(judged,
               std::ranges::any_of(matches, [](const RuleMatch& match) { return !match.problem.empty(); }));
    return std::move(differences_);
  }

 private:
  bool holds(uint64_t offset, uint64_t size) const {
    return offset >= options_.start && fits(offset - options_.start, size, contents_.golden.size());
  }

  Difference blank(uint64_t offset) const {
    return {.resource = target_.resource,
            .label = target_.label,
            .readback = target_.operation == Operation::readback,
            .offset = offset};
  }

  /// The first differing byte counts from the start of the contents.
  static void add_counts(const ByteCounts& counts, Difference& difference) {
    difference.first_byte = counts.first;
    difference.differing_bytes = counts.differing;
    difference.missed_bytes = counts.missed;
    difference.extra_bytes = counts.extra;
  }

  bool differs_outside(std::vector<const RuleMatch*> matches) const {
    std::ranges::sort(matches, {}, &RuleMatch::offset);
    uint64_t start = 0;
    const auto differs_before = [&](uint64_t end) {
      return start < end && count_bytes(slice(contents_, start, end - start), options_.pool).differing != 0;
    };
    for (const RuleMatch* match : matches) {
      if (differs_before(match->offset - options_.start)) return true;
      start = std::max(start, match->end() - options_.start);
    }
    return differs_before(contents_.golden.size());
  }

  void check_match(const RuleMatch& match, const std::vector<const RuleMatch*>& earlier) {
    MaskedView masked(slice(contents_, match.offset - options_.start, match.layout.bytes()));
    const bool only_changed = !match.declared && !contents_.golden_before.empty();
    for (const RuleMatch* other : earlier) {
      // Where every value counts, hidden ones would dilute the figures; both rules must then hold.
      if (!only_changed || !other->precedes(match) || !other->overlaps(match.offset, match.end())) continue;
      masked.hide(std::max(other->offset, match.offset) - match.offset,
                  std::min(other->end(), match.end()) - match.offset);
    }
    const Contents& contents = masked.contents();
    Difference difference = blank(match.offset);
    const Rule& rule = *match.rule;
    ByteCounts counts;
    MetricOptions options = metric_options(rule);
    options.own_size = size_check(rule);
    // The other figures of identical data cost no more than finding that it is.
    if ((options.ssim || options.flip || options_.ssim || options_.flip) && !options_.keep_identical &&
        count_bytes(contents, options_.pool).differing == 0) {
      return;
    }
    add_metrics(difference, match.layout, contents, options, only_changed, &counts);
    const std::optional<OwnSize> sizes = std::exchange(difference.metrics->own_size, {});
    add_counts(counts, difference);
    if (!difference.found() && !options_.keep_identical) return;

    difference.rule = rule.label();
    difference.channels = rule.channels;
    difference.masks = rule.masks;
    difference.violations = violations(rule, *difference.metrics);
    if (difference.metrics->differing_values != 0) {
      add_python_violations(rule, match.layout, contents, only_changed, difference.violations);
      if (difference.violations.empty()) add_unseen_errors(difference, match, contents, sizes);
    }
    difference.tolerated = difference.violations.empty() && match.void_limit.empty();
    if (difference.metrics->differing_values != 0 && !(rule.masks.empty() && rule.channels.empty())) {
      difference.first_byte = first_counted_byte(rule, match.layout, contents, difference.first_byte);
    }
    difference.first_byte += match.offset;
    finish(std::move(difference), contents, match.offset);
  }

  /// For data within the rule's limits: what is wrong with it that they cannot see.
  void add_unseen_errors(Difference& difference, const RuleMatch& match, const Contents& contents,
                         const std::optional<OwnSize>& sizes) const {
    if (!target_.layout || target_.layout->element != match.layout.element) {
      const bool is_launch = target_.operation == Operation::launch;
      if (const std::optional<Violation> found =
              find_foreign_bytes(match, contents, options_.stored, is_launch, options_.pool))
        return difference.violations.push_back(*found);
    }
    difference.metrics->own_size = sizes;
    if (sizes) difference.violations = backstop_violations(*match.rule, *sizes);
  }

  /// With `excused`, a rule that does not fit may have been meant for these bytes.
  void judge_rest(const std::vector<const RuleMatch*>& judged, bool excused) {
    if (!judged.empty() && !differs_outside(judged)) return;
    MaskedView masked(contents_);
    for (const RuleMatch* match : judged)
      masked.hide(match->offset - options_.start, match->end() - options_.start);
    const Contents& contents = masked.contents();
    Difference difference = blank(0);
    add_counts(count_bytes(contents, options_.pool), difference);
    if (!difference.found() && !(options_.keep_identical && judged.empty())) return;
    difference.first_byte += options_.start;
    difference.offset = std::max(round_down(difference.first_byte, 16), options_.start);
    difference.tolerated = !difference.found();

    const std::optional<Guess> view = target_.layout ? Guess{0, *target_.layout} : options_.guess;
    if (view && holds(view->offset, view->layout.bytes())) {
      Difference shown = difference;
      shown.offset = view->offset;
      shown.inferred = !target_.layout;
      add_metrics(shown, view->layout, slice(contents, view->offset - options_.start, view->layout.bytes()),
                  {}, !contents.golden_before.empty());
      if (!shown.inferred || !shown.metrics->identical()) difference = std::move(shown);
    }
    if (difference.found() && !excused) {
      if (difference.metrics && !difference.inferred)
        difference.violations = violations({}, *difference.metrics);
      if (difference.violations.empty()) {
        difference.violations.push_back(
            {"identical", fmt::format("{} differing {} that no rule gives a type", difference.differing_bytes,
                                      difference.differing_bytes == 1 ? "byte" : "bytes")});
      }
    }
    finish(std::move(difference), contents, options_.start);
  }

  void add_metrics(Difference& difference, const image::Layout& layout, const Contents& contents,
                   MetricOptions options, bool only_changed, ByteCounts* counts = nullptr) const {
    options.only_changed = only_changed;
    options.ssim |= options_.ssim;
    options.flip |= options_.flip;
    options.pool = options_.pool;
    difference.layout = layout;
    difference.metrics = measure(layout, contents, options, counts);
  }

  /// `contents` start at byte `start` of the target.
  void finish(Difference difference, const Contents& contents, uint64_t start) {
    if (difference.found()) show_first(difference, contents, start);
    const uint64_t from = difference.offset - start;
    const uint64_t size = difference.layout ? difference.layout->bytes()
                                            : std::min(untyped_evidence_bytes, contents.golden.size() - from);
    uint64_t* budget = options_.evidence_budget;
    if (!difference.tolerated && budget != nullptr && 2 * size <= *budget) {
      const Contents kept = slice(contents_, difference.offset - options_.start, size);
      difference.evidence = pack_evidence(kept.golden, kept.actual, options_.pool);
      *budget -= 2 * size;
    }
    differences_.push_back(std::move(difference));
  }

  void show_first(Difference& difference, const Contents& contents, uint64_t start) const {
    uint64_t from = std::max(round_down(difference.first_byte, 8), start);
    uint64_t size = 8;
    const uint64_t into = difference.first_byte - difference.offset;
    if (const std::optional<image::Layout>& layout = difference.layout;
        layout && (target_.layout || layout->rows() > 1) && into < layout->bytes() &&
        into % layout->pitch() < layout->row_bytes()) {
      const Position origin = difference.offset == 0 ? target_.origin : Position();
      difference.pixel =
          PixelGrid{layout->pixel_bytes(), layout->pitch(), layout->height, origin}.pixel_at(into);
      difference.differing_pixels = difference.metrics->differing_pixels;
      size = layout->pixel_bytes();
      from = difference.first_byte - into % layout->pitch() % size;
    }
    const Contents first =
        slice(contents, from - start, std::min(size, contents.golden.size() - (from - start)));
    difference.golden.assign(first.golden.begin(), first.golden.end());
    difference.actual.assign(first.actual.begin(), first.actual.end());
  }

  const Target& target_;
  const Contents& contents_;
  const CheckOptions& options_;
  std::vector<Difference> differences_;
};

}  // namespace

std::vector<Difference> judge(const Target& target, const std::vector<RuleMatch>& matches,
                              const Contents& contents, const CheckOptions& options) {
  return RuleChecker(target, contents, options).run(matches);
}

std::string first_problem(const std::vector<RuleMatch>& matches) {
  for (const RuleMatch& match : matches) {
    if (!match.problem.empty()) return match.problem;
    if (!match.void_limit.empty()) return match.void_limit;
  }
  return "";
}

void conclude(StepResult& step, const std::string& problem) {
  std::vector<Difference>& differences = step.differences;
  std::ranges::stable_sort(differences, {}, [](const Difference& difference) {
    return std::pair(difference.tolerated, !is_blamed(difference));
  });
  if (!differences.empty() && is_blamed(differences[0])) {
    step.status = Status::differed;
  } else if (!problem.empty() || (!differences.empty() && !differences[0].tolerated)) {
    step.status = Status::unchecked;
    step.reason = problem.empty() ? "it differs, and could not be measured" : problem;
  } else {
    step.status = std::ranges::any_of(differences, &Difference::found) ? Status::tolerated : Status::matched;
  }
}

}  // namespace lockstep::compare
