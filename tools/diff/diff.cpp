#include "tools/diff/diff.h"

#include <algorithm>
#include <utility>

#include "replay/check/influence.h"
#include "replay/check/step_checker.h"
#include "replay/check/step_log.h"
#include "replay/check/targets.h"
#include "replay/memory/boxes.h"
#include "replay/memory/exposed.h"
#include "tools/diff/call_difference.h"
#include "trace/describe.h"

namespace lockstep::tools {
namespace {

using compare::StepResult;
using trace::page_size;
using Side = Counterparts::Side;

/// One of the two traces, read a step at a time.
class TraceCursor {
 public:
  using Observe = std::function<void(const trace::Event&)>;

  explicit TraceCursor(const trace::Reader& trace) : reader(trace), filter({}, trace.header().goldens) {}

  /// Takes in the events before the next step, and returns that; null at the end.
  const trace::Step* next_step(const Observe& observe) {
    for (;; ++next_) {
      const std::vector<trace::EventChunk>& chunks = reader.index().event_chunks;
      while (next_ == events_.size()) {
        if (next_chunk_ == chunks.size()) return nullptr;
        events_ = reader.read_events(chunks[next_chunk_++]);
        next_ = 0;
      }
      try {
        state.validate(events_[next_]);
      } catch (const Error& error) {
        fail("{} is damaged: {}", reader.file().path().string(), error.what());
      }
      if (const auto* step = std::get_if<trace::Step>(&events_[next_])) return step;
      observe(events_[next_]);
      state.apply(events_[next_]);
    }
  }

  void take_step() { state.apply(events_[next_++]); }

  const trace::Reader& reader;
  trace::State state;
  replay::StepFilter filter;

 private:
  std::vector<trace::Event> events_;
  size_t next_ = 0;
  size_t next_chunk_ = 0;
};

/// With --goldens readbacks the recorder adds readbacks of exposed memory. Whether this may be one, which
/// `other` cannot have.
bool may_be_added_readback(const trace::Step& step, const TraceCursor& run, const TraceCursor& other) {
  return is_readback(step.operation) && run.reader.header().goldens == trace::Goldens::readbacks &&
         other.reader.header().goldens != trace::Goldens::readbacks &&
         replay::is_exposed(std::get<trace::Copy>(step.operation).from.resource, run.state);
}

class Differ {
 public:
  Differ(const trace::Reader& golden, const trace::Reader& actual, const replay::Options& options,
         const replay::Observer& observer, replay::Result& result)
      : golden_(golden),
        actual_(actual),
        result_(result),
        facts_(golden, golden_.state),
        checker_(golden, golden_.state, facts_, options,
                 {.mode = compare::Mode::chained, .evidence_budget = observer.evidence_budget}, pool_),
        influence_(golden, golden_.state, facts_, nullptr),
        log_(result, observer, std::max(golden.totals().steps, actual.totals().steps)) {}

  void run() {
    for (;;) {
      const trace::Step* first = golden_.next_step([&](const trace::Event& event) {
        counterparts_.note(Side::golden, event);
        checker_.note(event, false);
        influence_.note(event);
        note_inputs(Side::golden, event);
      });
      const trace::Step* second = actual_.next_step([&](const trace::Event& event) {
        counterparts_.note(Side::actual, event);
        note_inputs(Side::actual, event);
      });
      if (first == nullptr && second == nullptr) break;
      const std::vector<uint64_t> vouched = first != nullptr ? vouched_by(*first) : std::vector<uint64_t>();
      log_.add(compare_step(first, second), vouched);
    }
    log_.close();
    result_.moved = counterparts_.relocation().count();
    for (const TraceCursor* run : {&golden_, &actual_}) {
      const std::string name = run->reader.file().path().string();
      if (!run->reader.ending().complete)
        result_.shortfalls.push_back(compare::plain("{} is incomplete: ", name) +
                                     run->reader.ending().reason);
      if (const auto& spot = run->state.blind_spot())
        result_.shortfalls.push_back(compare::plain("{}: {}", name, explain(*spot)));
    }
  }

 private:
  void note_inputs(Side side, const trace::Event& event) {
    const auto* contents = std::get_if<trace::Contents>(&event);
    if (contents == nullptr || inputs_differ_) return;
    for (const trace::PageChange& change : contents->pages) inputs_.emplace_back(side, change);
  }

  /// What the host wrote in place is no golden, and may hold its own pointers. Yet it explains a golden that
  /// differs.
  void compare_inputs(uint64_t step) {
    replay::TouchedPages written;
    for (const auto& [side, change] : std::exchange(inputs_, {}))
      written[side == Side::golden ? change.resource : counterparts_.of(side, change.resource)][change.page];
    for (auto& [id, pages] : written) {
      const auto first = golden_.state.resources().find(id);
      const auto second = actual_.state.resources().find(counterparts_.of(Side::golden, id));
      if (first == golden_.state.resources().end() || second == actual_.state.resources().end() ||
          first->second.resource.kind == trace::ResourceKind::variable)
        continue;
      const compare::Difference difference = compare_pages(first->second, second->second, pages);
      if (!difference.found()) continue;
      inputs_differ_ = true;
      result_.notes.push_back(
          compare::plain("before step {}, {} got other data from outside any step, from byte {} on", step,
                         difference.label, difference.first_byte));
      return;
    }
  }

  std::vector<uint64_t> vouched_by(const trace::Step& step) {
    if (result_.goldens != trace::Goldens::readbacks) return {};
    const auto* launch = std::get_if<trace::Launch>(&step.operation);
    if (launch == nullptr) return influence_.follow(step, {}, {});
    const module::KernelUse* use = facts_.of_kernel(golden_.state.kernel(launch->kernel));
    return influence_.follow(
        step,
        replay::relocate_parameters(launch->parameters, use, golden_.state, {}, launch->tensor_maps)
            .references,
        {});
  }

  StepResult compare_step(const trace::Step* first, const trace::Step* second) {
    const auto name = [](TraceCursor& run, const trace::Step* step) {
      return step == nullptr ? std::nullopt : run.filter.next(*step, run.state);
    };
    const std::optional<StepResult> other = name(actual_, second);
    StepResult result = first != nullptr ? *name(golden_, first) : *other;
    for (const TraceCursor* run : {&golden_, &actual_}) {
      if (run->state.blind_spot() && stop_reason_.empty()) stop_reason_ = explain(*run->state.blind_spot());
    }
    CallDifference call;
    if (stop_reason_.empty()) call = compare_call(first, second);
    if (stop_reason_.empty() && call.certain.empty()) compare_inputs(result.step);
    if (first != nullptr) checker_.note(*first, true);
    if (first != nullptr) golden_.take_step();
    if (second != nullptr) actual_.take_step();

    if (stop_reason_.empty() && call.certain.empty()) call.certain = compare_goldens(*first, *second, result);
    if (!stop_reason_.empty()) {
      result.reason = stop_reason_;
    } else if (!call.certain.empty()) {
      result.status = compare::Status::differed;
      result.reason = "the calls differ: " + call.certain;
      stop_reason_ = fmt::format("the runs parted at step {}", result.step);
    } else if (result.status == compare::Status::unchecked) {
      // Later steps would be blamed for what they inherit from it.
      stop_reason_ = fmt::format("the runs parted at step {}: {}", result.step, result.reason);
    } else if (result.is_mismatch() && result.reason.empty()) {
      result.reason = call.possible;
    }
    return result;
  }

  CallDifference compare_call(const trace::Step* first, const trace::Step* second) {
    if (first == nullptr || second == nullptr) {
      const trace::Reader& shorter = (first == nullptr ? golden_ : actual_).reader;
      const std::string ends = shorter.file().path().string() + " ends before it";
      if (shorter.ending().complete) return {.certain = ends};
      stop_reason_ = ends;
      return {};
    }
    if (first->number != second->number) {
      if (log_.count() == 0)
        fail("one trace starts at step {} and the other at step {}; record or extract both alike",
             first->number, second->number);
      return {.certain = fmt::format("the other run's next recorded step is {}", second->number)};
    }
    if (is_readback(first->operation) != is_readback(second->operation) &&
        (may_be_added_readback(*first, golden_, actual_) ||
         may_be_added_readback(*second, actual_, golden_))) {
      stop_reason_ = "only --goldens readbacks adds steps that read exposed memory; record both alike";
      return {};
    }
    return compare_calls({*first, golden_.state}, {*second, actual_.state}, counterparts_);
  }

  /// Returns why the two cannot be held against each other, if so.
  std::string compare_goldens(trace::Step first, const trace::Step& second, StepResult& result) {
    replay::TouchedPages touched;
    if (result_.goldens != trace::Goldens::readbacks) {
      for (const trace::PageChange& change : first.changes) touched[change.resource][change.page];
      for (const trace::PageChange& change : second.changes) {
        const trace::ResourceId id = counterparts_.of(Side::actual, change.resource);
        if (!golden_.state.resources().contains(id))
          return "only the second run has " + describe(actual_.state.live(change.resource).resource);
        touched[id][change.page];
      }
    }
    for (auto& [id, pages] : touched) {
      const auto other = actual_.state.resources().find(counterparts_.of(Side::golden, id));
      if (other == actual_.state.resources().end())
        return "only the first run has " + describe(golden_.state.live(id).resource);
      compare::Difference difference = compare_pages(golden_.state.live(id), other->second, pages);
      if (difference.found()) result.differences.push_back(std::move(difference));
    }

    Bytes received;
    if (const auto* copy = std::get_if<trace::Copy>(&first.operation)) {
      const trace::Blob& other = std::get<trace::Copy>(second.operation).host_data;
      const bool is_upload = copy->from.on_host();
      if (copy->host_data != other && (!is_upload || result_.goldens == trace::Goldens::readbacks)) {
        received = actual_.reader.read_blob(other);
        auto difference = replay::compare_host_data(
            {is_upload ? copy->to : copy->from, {}, copy->extent}, golden_.state, counterparts_.relocation(),
            golden_.reader.read_blob(copy->host_data), received, pool_);
        if (difference && is_upload)
          return fmt::format("it uploads other data, from byte {} on", difference->first_byte);
        if (difference) result.differences.push_back(std::move(*difference));
      }
    }
    // Where two runs agree, it does not matter that they might not have.
    first.varies = result.differences.empty() ? std::nullopt : first.varies ? first.varies : second.varies;
    result.varies_on_reference = first.varies;
    checker_.judge(first, std::move(touched), std::move(received), result);
    return {};
  }

  compare::Difference compare_pages(const trace::LiveResource& first, const trace::LiveResource& second,
                                    replay::TouchedPages::mapped_type& pages) {
    const trace::Resource& resource = first.resource;
    const std::optional<compare::PixelGrid> grid = replay::pixel_grid(resource, golden_.state);
    compare::Difference difference{.resource = resource.id, .label = describe(resource)};
    std::set<uint32_t> unequal;
    for (const auto& [index, page] : pages) {
      if (first.page(index) != second.page(index)) unequal.insert(index);
    }
    const bool relocated = counterparts_.relocation().may_alter(resource);
    uint64_t kept = 0;
    for (const replay::Window& window : replay::Window::over(resource, unequal, relocated)) {
      const Bytes golden = window.read(golden_.reader, first, pool_);
      Bytes actual = window.read(actual_.reader, second, pool_);
      if (relocated) counterparts_.relocation().match_golden(actual, golden);
      for (uint32_t index = window.first_page; index < window.end_page; ++index) {
        const ByteView page = window.page(actual, index);
        if (!golden_.reader.has_page(first.page(index)) || !actual_.reader.has_page(second.page(index))) {
          add_differing_hash(difference, index * page_size);
        } else if (std::ranges::equal(window.page(golden, index), page)) {
          continue;
        } else {
          const ByteView expected = window.page(golden, index);
          add_differing_bytes(difference, grid, index * page_size, expected, page,
                              count_bytes(grid, expected, page));
          if ((kept += page.size()) <= replay::most_bytes_measured) {
            pages[index].actual = replay::SharedPage(page);
            pages[index].golden = replay::SharedPage(expected);
          }
        }
        pages[index].differs = true;
      }
    }
    return difference;
  }

  TraceCursor golden_;
  TraceCursor actual_;
  replay::Result& result_;
  Counterparts counterparts_;
  replay::ModuleFacts facts_;
  ThreadPool pool_;
  replay::StepChecker checker_;
  replay::Influence influence_;
  replay::StepLog log_;
  std::vector<std::pair<Side, trace::PageChange>> inputs_;  ///< Since the last step.
  bool inputs_differ_ = false;
  std::string stop_reason_;  ///< Why no later step can be compared.
};

}  // namespace

DiffResult diff(const trace::Reader& golden, const trace::Reader& actual, const replay::Options& options,
                const replay::Observer& observer) {
  for (const trace::Reader* reader : {&golden, &actual}) {
    if (!reader->damage().empty()) throw Error(reader->damage());
    reader->verify_checksums();
  }
  const trace::Device& other = actual.device();
  replay::Result result{{},
                        {.trace = golden.file().path().string(),
                         .goldens = std::max(golden.header().goldens, actual.header().goldens),
                         .recorded_on = golden.device(),
                         .engine = "trace",
                         .ran_on = {other.name, other.architecture, other.driver},
                         .mode = compare::Mode::chained}};
  Differ(golden, actual, options, observer, result).run();
  if (result.goldens == trace::Goldens::readbacks)
    result.notes.emplace_back("only calls, uploads and readbacks were compared");
  if (result.goldens == trace::Goldens::hashes && result.moved != 0 && result.steps.mismatched != 0)
    result.notes.emplace_back("the runs had other addresses, so a page that holds pointers has another hash");
  note_policy(options.policy, replay::rules_used(options.policy, golden), {{result.mode, result.goldens}},
              result);
  return {std::move(result), actual.file().path().string()};
}

}  // namespace lockstep::tools
