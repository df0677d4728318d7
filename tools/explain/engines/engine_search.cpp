#include "tools/explain/engines/engine_search.h"

#include <limits>
#include <unordered_map>

#include "tools/explain/engines/probe.h"
#include "tools/explain/engines/suspects.h"
#include "tools/explain/history.h"
#include "tools/explain/ports/parting.h"

namespace lockstep::explainer {
namespace {

constexpr uint64_t most_log_bytes = 256 << 20;
/// Of each kind, wrong or not.
constexpr size_t most_suspects_tried = 12;
constexpr size_t most_passed_over = 8;

/// The launch on cpu, as the engine ran it in a probe.
struct Followed {
  std::unique_ptr<Stage> stage;
  std::unique_ptr<Tracer> tracer;
  Tracer::Plan plan;
  Recording recording;
  std::vector<Suspect> suspects;
};

class EngineSearch {
 public:
  EngineSearch(const Subject& subject, const Stage::Setup& setup, const Value& expected, Account& account)
      : subject_(subject),
        setup_(setup),
        expected_(expected),
        account_(account),
        phase_(subject.survey.phases.at(0)),
        listing_(subject.tracer->listing(phase_)),
        loggable_(loggable_statements(listing_)) {}

  std::optional<Miscompiled> run() {
    std::optional<ThreadId> thread =
        account_.place ? subject_.survey.writer_of(*account_.place) : std::nullopt;
    if (!thread) thread = subject_.survey.nearest;
    thread_ = thread ? thread->number : 0;
    Tracer::Plan plan;
    reference_ = record_around(*subject_.tracer, phase_, {thread_}, plan);
    if (reference_.is_cut) fail<Unsupported>("one thread alone runs more instructions than can be followed");
    narrow_ = plan.scope.front();
    wide_ = widest_scope(reference_.log, plan.scope, thread_).value_or(narrow_);
    if (account_.place) {
      search_for_value();
    } else {
      search_for_fault();
    }
    return std::move(miscompiled_);
  }

 private:
  const trace::Reader& reader() const { return subject_.tracer->stage().reader(); }
  bool is_right() const { return account_.actual->bits == expected_.bits; }

  /// Whether a probe's value shows the fault that is to be explained.
  bool keeps_fault(const ProbeResult& probed) const {
    if (probed.faulted) return false;
    const Value value = probed.sample->at(*account_.place);
    return value.bits == account_.actual->bits ||
           (value.bits != expected_.bits &&
            distance(value, expected_) >= distance(*account_.actual, expected_) / 2);
  }

  /// It leaves room for threads that do several times as much as any that cpu has run.
  Instrumentation plan_for(const Threads& scope, bool runs_other_blocks) const {
    std::vector<uint32_t> sizes;
    for (const Statement& statement : listing_.statements()) sizes.push_back(record_layout(statement).size);
    std::unordered_map<uint64_t, uint64_t> bytes;
    uint64_t most = listing_.statements().size() * sizeof(uint64_t);
    for (const Event& event : reference_.log.events)
      most = std::max(most, bytes[event.thread] += sizes[event.statement]);
    const uint64_t capacity =
        round_down(std::min(3 * most, most_log_bytes / (scope.count + 1)), sizeof(uint64_t));
    return {scope, loggable_, capacity, runs_other_blocks};
  }

  ProbeResult probe(const Instrumentation& plan) {
    ++account_.probes;
    const std::string text = instrument(listing_, phase_, plan);
    replay::Replacement code{.path = "probe.ptx"};
    if (subject_.tracer->port() != nullptr) code = *subject_.tracer->port();
    code.image.assign(text.begin(), text.end());
    return run_probe(reader(), {setup_, std::move(code), plan.log_bytes(), account_.place});
  }

  Followed follow(const Instrumentation& plan, const ProbeResult& probed) {
    Followed run{std::make_unique<Stage>(reader(), setup_.on_cpu(), probed.moves)};
    run.tracer = std::make_unique<Tracer>(*run.stage, subject_.tracer->port(), account_.place);
    run.plan = {.scope = {plan.scope}, .fuses = plan.is_logged != loggable_ || !has_fusable_};
    Follower follower(plan, probed.log);
    Tracer::Plan guided = run.plan;
    guided.guide = [&](const Log& log, EventId id, std::span<Slot> results) {
      follower.follow(log, id, results);
    };
    run.recording = run.tracer->record(phase_, guided);
    account_.compared = follower.compared();

    const Log& log = run.recording.log;
    std::vector<EventId> ends{run.recording.faulted};
    if (account_.place) ends.push_back(log.writer_of(*account_.place));
    // The thread that should have written it may have gone astray.
    if (ends.back() == no_event || log.events[ends.back()].thread != thread_)
      ends.push_back(log.last_of(thread_));
    run.suspects = find_suspects(log, follower.departures(), full_slice(log, ends),
                                 plan.scope.count >= phase_.block.count());
    if (!follower.turns().empty()) {
      const EventId turn = follower.turns().front();
      turn_ = Divergence{.site = log.site_of(turn), .inputs = log.input_values(turn)};
    }
    return run;
  }

  /// The value on cpu if the `departed` events of the followed run, and no others, have the engine's results.
  std::optional<Value> value_with(const Followed& run, const std::vector<EventId>& departed) const {
    const Log& followed = run.recording.log;
    Tracer::Plan plan = run.plan;
    std::map<uint64_t, std::vector<EventId>> to_come;  // By thread, the last first.
    if (!departed.empty()) {
      const uint32_t statement = followed.events[departed.front()].statement;
      for (EventId id = followed.events.size(); id-- != 0;) {
        if (followed.events[id].statement == statement) to_come[followed.events[id].thread].push_back(id);
      }
      plan.guide = [&, statement](const Log& log, EventId id, std::span<Slot> results) {
        if (log.events[id].statement != statement) return;
        std::vector<EventId>& twins = to_come[log.events[id].thread];
        if (twins.empty()) return;
        if (std::ranges::binary_search(departed, twins.back())) {
          for (size_t nth = 0; nth < results.size(); ++nth)
            results[nth].bits = followed.results(twins.back())[nth].bits;
        }
        twins.pop_back();
      };
    }
    const std::optional<Sample> sample = run.tracer->record(phase_, plan).sample;
    return sample ? std::optional(sample->at(*account_.place)) : std::nullopt;
  }

  /// The first suspect that alone accounts for half of the error, or else the one that accounts for most.
  std::optional<Suspect> find_cause(const Followed& run, const Value& probed) const {
    const Value baseline = value_with(run, {}).value_or(expected_);
    const double error = distance(probed, baseline);
    if (error == 0) return std::nullopt;
    const Log& log = run.recording.log;
    const EventId writer = log.writer_of(*account_.place);
    const Value followed = run.recording.sample ? run.recording.sample->at(*account_.place) : probed;

    const Suspect* strongest = nullptr;
    double largest = 0;
    const auto first_that_accounts = [&](bool is_wrong) -> const Suspect* {
      size_t tried = 0;
      for (const Suspect& suspect : run.suspects) {
        if (suspect.is_wrong() != is_wrong || tried++ >= most_suspects_tried) continue;
        const std::optional<Value> value = value_with(run, suspect.departed);
        const double effect = value ? distance(*value, baseline) : std::numeric_limits<double>::infinity();
        if (effect != 0 && effect >= error / 2) return &suspect;
        if (effect > largest) strongest = &suspect;
        largest = std::max(largest, effect);
      }
      return nullptr;
    };
    if (const Suspect* suspect = first_that_accounts(true)) return *suspect;
    if (writer != no_event && followed.bits != probed.bits) {
      // A sum of atomics also has the errors of blocks that were not followed.
      if (log.statement(writer).is_atomic && strongest != nullptr) return *strongest;
      if (turn_) return Suspect{*turn_};
      if (distance(followed, probed) >= error / 2) return suspect_store(log, writer, followed, probed);
    }
    if (const Suspect* suspect = first_that_accounts(false)) return *suspect;
    if (strongest != nullptr) return *strongest;
    return turn_ ? std::optional(Suspect{*turn_}) : std::nullopt;
  }

  /// Runs the suspect alone. That is the proof.
  void blame(const Log& log, const Suspect& suspect) {
    account_.divergence = suspect.divergence;
    account_.race.clear();
    if (suspect.racing_store != no_event)
      account_.race = {log.site_of(suspect.event), log.site_of(suspect.racing_store)};
    for (const EventId id : suspect.to_isolate) {
      std::optional<Isolated> kernel =
          suspect.is_wrong() && account_.probes < most_probes ? isolate(log, id) : std::nullopt;
      if (!kernel) continue;
      ++account_.probes;
      miscompiled_ = try_alone(std::move(*kernel), log, id, setup_);
      if (!miscompiled_) continue;
      account_.divergence->is_proved = true;
      account_.divergence->site = log.site_of(id);
      account_.divergence->inputs = log.input_values(id);
      return;
    }
  }

  void tell(const Followed& run, const std::optional<Suspect>& cause) {
    const Log& log = run.recording.log;
    const EventId writer = log.writer_of(*account_.place);
    const EventId intended = reference_.log.writer_of(*account_.place);
    account_.is_written = writer != no_event || !run.recording.sample;
    if (writer != no_event) {
      tell_history(*run.stage, log, writer, account_);
    } else if (intended != no_event) {
      tell_history(subject_.tracer->stage(), reference_.log, intended, account_);
      const EventId turn = compare_aligned({{&log, &reference_.log}, {no_event, intended}, &*account_.place},
                                           align(listing_, listing_).value())
                               .turn;
      if (turn != no_event) account_.turn = log.site_of(turn);
    }
    account_.passed_over.clear();
    for (const Suspect& suspect : run.suspects) {
      if (suspect.is_on_the_way && (!cause || suspect.event != cause->event) &&
          account_.passed_over.size() < most_passed_over)
        account_.passed_over.push_back(suspect.divergence);
    }
    if (cause) blame(log, *cause);
  }

  void search_for_value() {
    const bool communicates = subject_.survey.blocks_communicate;
    std::vector<Instrumentation> plans{plan_for(communicates ? wide_ : narrow_, communicates)};
    if (!communicates && narrow_.count < phase_.threads()) plans.push_back(plan_for(wide_, true));
    Instrumentation fusing = plans.front();
    has_fusable_ = spare_fusable_products(listing_, fusing.is_logged);
    if (has_fusable_) plans.insert(plans.begin() + 1, std::move(fusing));

    bool was_kept = false;
    for (const Instrumentation& plan : plans) {
      const ProbeResult probed = probe(plan);
      if (probed.faulted || (!is_right() && !keeps_fault(probed))) continue;
      was_kept = true;
      turn_.reset();
      const Followed run = follow(plan, probed);
      const Value value = probed.sample->at(*account_.place);
      const std::optional<Suspect> cause = is_right() ? std::nullopt : find_cause(run, value);
      if (cause || !account_.divergence) tell(run, cause);
      if (is_right() || (cause && (cause->is_wrong() || value.bits == account_.actual->bits))) return;
    }
    if (!was_kept && !is_right()) find_span();
  }

  /// The fault vanishes when all is logged. This looks for the fewest statements that keep it when they are
  /// not: by halving for the first, and then by doubling for the last.
  void find_span() {
    std::vector<uint32_t> logged;
    for (uint32_t nth = 0; nth < loggable_.size(); ++nth) {
      if (loggable_[nth]) logged.push_back(nth);
    }
    if (logged.empty()) return;
    const auto keeps_without = [&](size_t first, size_t end) {
      Instrumentation plan{narrow_, loggable_, sizeof(uint64_t)};
      for (size_t nth = first; nth < end; ++nth) plan.is_logged[logged[nth]] = false;
      return keeps_fault(probe(plan));
    };
    size_t first = 0;
    for (size_t too_late = logged.size(); too_late - first > 1 && account_.probes < most_probes;) {
      const size_t middle = (first + too_late) / 2;
      (keeps_without(middle, logged.size()) ? first : too_late) = middle;
    }
    size_t too_short = 0;
    size_t length = logged.size() - first;
    while (length - too_short > 1 && account_.probes < most_probes) {
      const size_t trial = std::min(std::max<size_t>(2 * too_short, 1), (too_short + length) / 2);
      (keeps_without(first, first + trial) ? length : too_short) = trial;
    }
    // A probe comes between its statement and the next.
    const std::vector<Statement>& statements = listing_.statements();
    const size_t last = std::min<size_t>(logged[first + length - 1] + 1, statements.size() - 1);
    account_.span = {statements[logged[first]].instruction->line, statements[last].instruction->line};
  }

  /// A fault takes the log with it. So threads stop when their logs are full, and this halves its way to a
  /// size at which they have gone wrong but not yet faulted.
  void search_for_fault() {
    std::vector<Threads> scopes{wide_};
    if (wide_.end() < phase_.threads() && wide_.count >= phase_.block.count())
      scopes.push_back({phase_.threads() - wide_.count, wide_.count});
    for (const Threads& scope : scopes) {
      Instrumentation plan = plan_for(scope, false);
      plan.stops_when_full = true;
      uint64_t survives = 0;
      uint64_t faults = plan.capacity;
      while (plan.capacity > survives && account_.probes + 1 < most_probes) {
        const ProbeResult probed = probe(plan);
        (probed.faulted ? faults : survives) = plan.capacity;
        if (!probed.faulted && blames_fault(plan, probed)) return;
        plan.capacity = round_down((survives + faults) / 2, sizeof(uint64_t));
      }
    }
  }

  bool blames_fault(const Instrumentation& plan, const ProbeResult& probed) {
    const Followed run = follow(plan, probed);
    const Log& log = run.recording.log;
    // A load may miss the store of a thread that has stopped.
    const auto is_cause = [&](const Suspect& suspect) {
      return suspect.is_wrong() && !log.statement(suspect.event).has_address;
    };
    const auto cause = std::ranges::find_if(run.suspects, is_cause);
    if (cause == run.suspects.end()) return false;
    if (run.recording.faulted != no_event) account_.fault = log.site_of(run.recording.faulted);
    blame(log, *cause);
    return true;
  }

  const Subject& subject_;
  const Stage::Setup& setup_;
  const Value& expected_;
  Account& account_;
  const Phase& phase_;
  const Listing& listing_;
  const std::vector<bool> loggable_;
  bool has_fusable_ = false;

  uint64_t thread_ = 0;  ///< The one that writes the place on cpu, or comes nearest to it.
  Recording reference_;  ///< Of `narrow_`.
  Threads narrow_;
  Threads wide_;
  std::optional<Divergence> turn_;  ///< A branch that the engine took otherwise in the last probe.
  std::optional<Miscompiled> miscompiled_;
};

}  // namespace

std::optional<Miscompiled> search_engine(const Subject& subject, const Stage::Setup& setup,
                                         const Value& expected, Account& account) {
  if (subject.survey.phases.size() != 1) fail<Unsupported>("a port of several phases cannot be probed");
  return EngineSearch(subject, setup, expected, account).run();
}

}  // namespace lockstep::explainer
