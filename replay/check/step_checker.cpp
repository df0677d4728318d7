#include "replay/check/step_checker.h"

#include <algorithm>
#include <array>

#include "compare/chunks.h"
#include "replay/check/marks.h"
#include "replay/check/outputs.h"
#include "replay/check/targets.h"
#include "replay/memory/boxes.h"
#include "replay/memory/exposed.h"

namespace lockstep::replay {
namespace {

using compare::Difference;
using compare::RuleMatch;
using trace::page_size;

/// Whether a page that differs overlaps the bytes.
bool differs_near(const TouchedPages::mapped_type& pages, uint64_t start, uint64_t end) {
  for (auto page = pages.lower_bound(start / page_size); page != pages.end() && page->first * page_size < end;
       ++page) {
    if (page->second.differs) return start < end;
  }
  return false;
}

/// Whether any of these bytes differs from its golden.
bool differs_in(const TouchedPages::mapped_type& pages, uint64_t start, uint64_t end) {
  for (auto page = pages.lower_bound(start / page_size); page != pages.end() && page->first * page_size < end;
       ++page) {
    const ByteView actual = page->second.actual.view();
    const uint64_t base = page->first * page_size;
    const uint64_t from = std::max(start, base) - base;
    const uint64_t to = std::min<uint64_t>(end - base, actual.size());
    if (from < to && std::memcmp(&actual[from], &page->second.golden.view()[from], to - from) != 0)
      return true;
  }
  return false;
}

/// In a row with no declared length only changed values count, so it can end where the changes do.
void shorten(image::Layout& layout, uint64_t offset, uint64_t touched_end) {
  if (layout.rows() == 1)
    layout.width = std::min(layout.width, ceil_div(touched_end - offset, layout.pixel_bytes()));
}

ByteRanges declared_ranges(const std::vector<RuleMatch>& matches, uint64_t start, uint64_t end) {
  ByteRanges ranges;
  for (const RuleMatch& match : matches) {
    if (match.declared && match.overlaps(start, end)) ranges.emplace_back(match.offset, match.end());
  }
  return ranges;
}

/// Whether either side changed any of the range's bytes that the span holds.
bool changes(const Span& span, const std::pair<uint64_t, uint64_t>& range) {
  const uint64_t at = std::max(range.first, span.start) - span.start;
  const uint64_t size = std::min(range.second, span.end()) - span.start - at;
  return std::memcmp(&span.golden[at], &span.golden_before[at], size) != 0 ||
         std::memcmp(&span.actual[at], &span.actual_before[at], size) != 0;
}

/// A texture over the whole of a pitched buffer.
std::optional<compare::Guess> viewed_as(const compare::Target& target, const trace::State& state) {
  for (const trace::Object* object : state.objects_of(target.resource)) {
    if (!object->view) continue;
    const trace::LinearView& view = *object->view;
    if (view.offset != 0 || view.height <= 1 || view.pitch * view.height != target.size) continue;
    image::Layout layout = image::layout_of(view.format, view.width, view.height);
    layout.row_pitch = view.pitch;
    if (layout.width != 0 && layout.row_bytes() <= view.pitch) return compare::Guess{0, layout};
  }
  return std::nullopt;
}

void add_digest_and_poison(const TouchedPages& touched, ByteView received, ThreadPool& pool,
                           compare::StepResult& result) {
  std::vector<Hash> hashes(trace::page_count(received.size()));
  pool.for_each(hashes.size(),
                [&](size_t index) { hashes[index] = hash128(trace::page_of(received, index)); });
  if (!hashes.empty())
    result.digest = hash128({reinterpret_cast<const uint8_t*>(hashes.data()), hashes.size() * sizeof(Hash)});
  for (const auto& [id, pages] : touched) {
    for (const auto& [index, page] : pages) {
      if (!page.differs) continue;
      const std::array<Hash, 3> link{result.digest, Hash{id, index}, page.digest};
      result.digest = hash128({reinterpret_cast<const uint8_t*>(link.data()), sizeof link});
      result.poisoned_bytes += page.poisoned;
    }
  }
}

}  // namespace

StepChecker::StepChecker(const trace::Reader& reader, const trace::State& state, ModuleFacts& facts,
                         const Options& options, const Plan& plan, ThreadPool& pool)
    : reader_(reader),
      state_(state),
      facts_(facts),
      options_(options),
      keeps_drift_beside_inputs_(plan.keeps_drift_beside_inputs()),
      policy_(options.policy),
      chained_(plan.mode == compare::Mode::chained),
      // A step's result must fit one message.
      evidence_budget_(std::min(plan.evidence_budget, uint64_t{1} << 31)),
      pool_(pool) {}

void StepChecker::note(const trace::Event& event, bool executed) {
  if (executed) return spans_.remember_before(std::get<trace::Step>(event));
  const auto* inputs = std::get_if<trace::Contents>(&event);
  if (inputs == nullptr || !keeps_drift_beside_inputs_) return drift_.note(event);
  for (const auto& [id, index, hash] : inputs->pages) {
    const ToleratedDrift::Page* drifted = drift_.find(id, index);
    if (drifted == nullptr || !is_exposed(id, state_)) {
      drift_.forget(id, index);
      continue;
    }
    Bytes golden(drifted->golden.size());
    reader_.read_page(hash, golden);
    drift_.take_input(id, index, golden);
  }
}

void StepChecker::judge(const trace::Step& step, TouchedPages touched, Bytes received,
                        compare::StepResult& result) {
  problem_.clear();
  can_fail_ = !options_.outputs_only || is_output(step, state_, reader_.header().goldens, options_) ||
              exposes_differences(result, state_, options_);
  add_digest_and_poison(touched, received, pool_, result);
  // By resource, and whether it is read back.
  std::map<std::pair<trace::ResourceId, bool>, TargetCheck> checks;
  if (!policy_.rules.empty() || !result.differences.empty()) {
    for (compare::Target& target : targets_of(step, state_, reader_.header().goldens)) {
      TargetCheck& check = checks[{target.resource, target.operation == compare::Operation::readback}];
      check.matches = match_rules(policy_, target);
      check.target = std::move(target);
      if (problem_.empty()) problem_ = first_problem(check.matches);
    }
  }

  const std::string rule_problem = problem_;
  std::map<trace::ResourceId, const TargetCheck*> drifting;
  for (Difference& found : std::exchange(result.differences, {})) {
    const auto [entry, is_stray] = checks.try_emplace({found.resource, found.readback});
    TargetCheck& check = entry->second;
    if (is_stray) check.target = target_of(step, found.resource, state_);
    const std::vector<compare::ParameterPointer> parameters = found.parameters;
    Differences judged;
    if (found.readback) {
      // A buffer starts as zeros, and its unused rest must not dilute the figures.
      const bool with_before = !check.target.layout && !check.matches.empty();
      judged = judge_spans(
          step, check,
          SparseSpan(spans_.load_readback(std::get<trace::Copy>(step.operation), received, with_before)));
      for (const RuleMatch& match : check.matches) {
        if (check.target.layout || match.declared || !match.can_be_diluted() || !problem_.empty()) continue;
        problem_ = match.rule->label() +
                   " needs a declared range: nothing says which values of a readback were computed";
      }
    } else {
      const trace::ResourceId id = found.resource;
      judged = judge_resource(step, check, std::move(found), touched.at(id));
      check.accepted = std::ranges::all_of(judged, &Difference::tolerated);
      if (chained_ && (check.accepted || !can_fail_)) drifting[id] = &check;
    }
    for (Difference& difference : judged) {
      difference.parameters = parameters;
      difference.plane = plane_of(step, difference);
      // The distance wraps for a pointer above the byte, which puts it last.
      std::ranges::stable_sort(difference.parameters, {},
                               [&](const auto& pointer) { return difference.first_byte - pointer.target; });
      result.differences.push_back(std::move(difference));
    }
  }

  keep_drift(std::move(touched), drifting);
  conclude(result, can_fail_ ? problem_ : rule_problem);
  can_fail_ |= options_.broken_steps_fail && breaks_policy(result, policy_);
  if (can_fail_) allow_for_variation(step, state_, reader_.header().goldens, policy_, result);
  if (!can_fail_ && rule_problem.empty()) waive_differences(result);
}

std::optional<trace::Plane> StepChecker::plane_of(const trace::Step& step, const Difference& difference) {
  const trace::Resource& resource = state_.live(difference.resource).resource;
  if (!difference.readback) return shapes_.at(resource, difference.first_byte, step.number);
  if (resource.kind == trace::ResourceKind::array) return std::nullopt;
  const auto& readback = std::get<trace::Copy>(step.operation);
  const trace::Extent& extent = readback.extent;
  if (extent.bytes() != extent.width) return {{0, extent.width, extent.height * extent.depth, extent.width}};
  const uint64_t start = readback.from.offset;
  std::optional<trace::Plane> plane = shapes_.at(resource, start + difference.first_byte, step.number);
  if (!plane || plane->offset < start) return std::nullopt;
  plane->offset -= start;
  return plane;
}

void StepChecker::keep_drift(TouchedPages touched,
                             const std::map<trace::ResourceId, const TargetCheck*>& drifting) {
  for (auto& entry : touched) {
    const trace::ResourceId id = entry.first;
    const auto check = drifting.find(id);
    std::vector<std::pair<uint32_t, ToleratedDrift::Page>> kept;
    for (auto& [index, page] : entry.second) {
      if (check == drifting.end() || page.actual.empty()) {
        drift_.forget(id, index);
      } else {
        kept.push_back({index, {std::move(page.golden), std::move(page.actual), check->second->unit}});
      }
    }
    compare::for_each_chunk(&pool_, kept.size(), 16, [&](uint64_t first, uint64_t end) {
      for (auto& [index, page] : std::span(kept).subspan(first, end - first))
        page.mark_unjudged(drift_.find(id, index), check->second->accepted);
    });
    for (auto& [index, page] : kept) drift_.keep(id, index, std::move(page));
  }
}

StepChecker::Differences StepChecker::judge_resource(const trace::Step& step, TargetCheck& check,
                                                     Difference found, Pages& pages) {
  const trace::ResourceId id = found.resource;
  const uint64_t size = check.target.size;
  if (found.hashed_pages != 0)
    return {leave_unmeasured(check, std::move(found), pages, "the trace keeps only its hash")};

  const uint64_t touched_end = std::min((pages.rbegin()->first + uint64_t{1}) * page_size, size);
  uint64_t start = check.target.layout ? 0 : round_down(found.first_byte, page_size);
  uint64_t end = check.target.layout ? size : touched_end;
  const auto reach = [&](uint64_t offset, const image::Layout& layout) {
    start = std::min(start, round_down(offset, page_size));
    end = std::max(end, std::min(round_up(offset + layout.bytes(), page_size), size));
  };
  for (RuleMatch& match : check.matches) {
    if (!differs_near(pages, match.offset, match.end())) continue;
    if (!match.declared && !check.target.layout) shorten(match.layout, match.offset, touched_end);
    reach(match.offset, match.layout);
  }
  if (!check.target.layout) check.guess = guess_type(step, check, pages);
  if (check.guess) {
    shorten(check.guess->layout, check.guess->offset, touched_end);
    reach(check.guess->offset, check.guess->layout);
  }

  const auto is_dropped = [](const auto& page) { return page.second.differs && page.second.actual.empty(); };
  const auto parts = check.target.layout ? std::vector{std::pair(start, end)}
                                         : parts_to_load(start, end, pages, check.matches, check.guess);
  uint64_t bytes = 0;
  for (const auto& [from, to] : parts) bytes += to - from;
  if (bytes > most_bytes_measured || std::ranges::any_of(pages, is_dropped)) {
    return {leave_unmeasured(check, std::move(found), pages, "it is too large to measure")};
  }
  // Most drift is hidden as its page is loaded; judge_spans() hides the rest.
  std::optional<ByteRanges> spared;
  if (!may_inherit(step, check)) spared = declared_ranges(check.matches, start, end);
  const std::optional<SparseSpan> sparse = spans_.load(id, parts, pages, spared);
  if (!sparse) return {leave_unmeasured(check, std::move(found), pages, "the trace keeps only its hash")};
  for (const auto& [index, page] : pages) {
    if (const ToleratedDrift::Page* old = drift_.find(id, index))
      check.unit = std::max(check.unit, old->unit);
  }
  return judge_spans(step, check, *sparse);
}

bool StepChecker::may_inherit(const trace::Step& step, const TargetCheck& check) const {
  return chained_ && std::holds_alternative<trace::Copy>(step.operation) && check.target.source_offset &&
         check.matches.empty() && !drift_.empty();
}

StepChecker::Differences StepChecker::judge_spans(const trace::Step& step, TargetCheck& check,
                                                  const SparseSpan& sparse) {
  const Span& span = sparse.joined();
  compare::CheckOptions options{
      .start = span.start, .guess = check.guess, .stored = stored_kinds(step, check), .pool = &pool_};
  const bool inherits = may_inherit(step, check);
  const MutableByteView copied = copied_.take(inherits ? span.actual.size() : 0);
  compare::for_each_chunk(&pool_, copied.size(), compare::chunk_bytes, [&](uint64_t start, uint64_t end) {
    std::copy_n(&span.actual[start], end - start, &copied[start]);
  });
  uint64_t copied_unit = 0;
  for (const Span& part : sparse.parts()) {
    // This comes first, because it needs the target as the engine left it.
    if (inherits)
      copied_unit =
          std::max(copied_unit, drift_.hide_copied(std::get<trace::Copy>(step.operation), part, pool_));
    if (part.actual_before.empty()) continue;
    // A declared range in which either side changed anything is measured with all its drift.
    ByteRanges spared = declared_ranges(check.matches, part.start, part.end());
    if (std::erase_if(spared, [&](const auto& range) { return !changes(part, range); }) == 0 && !inherits)
      continue;
    pool_.for_each(trace::page_count(part.golden.size()),
                   [&](size_t nth) { drift_.hide_untouched(check.target.resource, part.page(nth), spared); });
  }
  if (copied_unit != 0 && compare::count_bytes({span.golden, span.actual}, &pool_).differing == 0) {
    check.unit = std::max(check.unit, copied_unit);
    Differences inherited = sparse.judge(
        check.target, {}, {span.golden, copied, span.golden_before, span.actual_before}, options);
    for (Difference& difference : inherited) {
      difference.violations.clear();
      difference.tolerated = difference.inherited = true;
    }
    return inherited;
  }
  if (can_fail_) options.evidence_budget = &evidence_budget_;
  Differences judged =
      sparse.judge(check.target, check.matches,
                   {span.golden, span.actual, span.golden_before, span.actual_before}, options);
  for (const Difference& difference : judged) {
    if (!difference.layout) continue;
    const image::Element element = difference.layout->element;
    check.unit =
        std::max<uint64_t>(check.unit, element == image::Element::unorm10 ? 4 : element_bytes(element));
  }
  return judged;
}

std::vector<compare::StoredKind> StepChecker::stored_kinds(const trace::Step& step,
                                                           const TargetCheck& check) {
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  if (launch == nullptr || check.target.layout || check.matches.empty()) return {};
  const std::map<uint32_t, module::StoreKinds>& by_word = facts_.store_kinds(state_.kernel(launch->kernel));
  std::vector<compare::ParameterPointer> pointers = check.target.pointers;
  std::ranges::sort(pointers, {}, &compare::ParameterPointer::target);
  std::vector<compare::StoredKind> kinds;
  for (const compare::ParameterPointer& pointer : pointers) {
    if (kinds.empty() || kinds.back().start != pointer.target) kinds.push_back({{}, pointer.target});
    if (const auto found = by_word.find(pointer.offset); found != by_word.end())
      kinds.back().add(found->second);
  }
  return kinds;
}

/// A page that differs is a mismatch unless a tolerance, this step's or an earlier one's, might cover it.
Difference StepChecker::leave_unmeasured(const TargetCheck& check, Difference found, Pages& pages,
                                         const char* why) {
  count_pages(found, pixel_grid(state_.live(found.resource).resource, state_), pages, pool_);
  for (const auto& entry : pages) {
    const uint64_t start = entry.first * page_size;
    const auto might_cover = [&](const RuleMatch& match) {
      return !match.problem.empty() || (match.is_lenient() && match.overlaps(start, start + page_size));
    };
    if (!entry.second.differs || std::ranges::any_of(check.matches, might_cover) ||
        drift_.find(found.resource, entry.first) != nullptr) {
      continue;
    }
    found.violations.push_back({"identical", "it differs where no tolerance applies"});
    return found;
  }
  if (problem_.empty()) problem_ = fmt::format("{} differs under a tolerance, but {}", found.label, why);
  return found;
}

std::optional<compare::Guess> StepChecker::guess_type(const trace::Step& step, const TargetCheck& check,
                                                      const Pages& pages) {
  if (std::optional<compare::Guess> view = viewed_as(check.target, state_)) return view;
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  if (launch == nullptr) return std::nullopt;
  const std::map<uint32_t, std::string> types = facts_.stored_types(state_.kernel(launch->kernel));
  std::optional<compare::Guess> guess;
  for (const compare::ParameterPointer& pointer : check.target.pointers) {
    const auto type = types.find(pointer.offset);
    if (type == types.end()) continue;
    const std::optional<image::Element> element = image::parse_element(type->second);
    const uint64_t end = check.target.bound_after(pointer.target);
    if (!element || !differs_under_no_rule(check, pages, pointer.target, end)) continue;
    if (!guess || pointer.target < guess->offset) {
      guess = {pointer.target,
               {.element = *element, .width = (end - pointer.target) / element_bytes(*element)}};
    }
  }
  return guess && guess->layout.width != 0 ? guess : std::nullopt;
}

bool StepChecker::differs_under_no_rule(const TargetCheck& check, const Pages& pages, uint64_t start,
                                        uint64_t end) {
  ByteRanges covered{{end, end}};
  for (const RuleMatch& match : check.matches) covered.emplace_back(std::min(match.offset, end), match.end());
  std::ranges::sort(covered);
  for (const auto& [from, to] : covered) {
    if (start < from && differs_in(pages, start, from)) return true;
    start = std::max(start, to);
  }
  return false;
}

}  // namespace lockstep::replay
