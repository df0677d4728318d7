#include "tools/explain/ports/port_search.h"

#include <utility>

#include "tools/explain/hazards.h"
#include "tools/explain/history.h"
#include "tools/explain/ports/parting.h"

namespace lockstep::explainer {
namespace {

using Kind = Divergence::Kind;

/// The thread that faulted, or else the one that wrote the place.
std::optional<ThreadId> thread_of(const Subject& subject, const Account& account) {
  return account.place ? subject.survey.writer_of(*account.place) : subject.survey.faulted;
}

EventId end_of(const Recording& recording, std::optional<ThreadId> thread, const Account& account) {
  if (!thread) return no_event;
  if (account.place) return recording.is_cut ? no_event : recording.log.writer_of(*account.place);
  return recording.is_cut ? recording.log.last_of(thread->number) : recording.faulted;
}

class PortSearch {
 public:
  PortSearch(const Subject& port, const Subject* recorded, const Subject* usual, Account& account)
      : subjects_{&port, usual != nullptr && account.place ? usual : recorded},
        recorded_(recorded),
        account_(account) {
    for (const Side side : {tested, reference}) {
      if (subjects_[side] == nullptr) continue;
      const Survey& survey = subjects_[side]->survey;
      threads_[side] = thread_of(*subjects_[side], account);
      plans_[side] = {.phase = threads_[side] ? threads_[side]->phase : survey.main_phase(),
                      .conditions = subjects_[side]->conditions};
      phases_[side] = survey.phases.at(plans_[side].phase);
    }
    has_same_threads_ = subjects_[reference] != nullptr && phases_[tested].grid == phases_[reference].grid &&
                        phases_[tested].block == phases_[reference].block;
    if (has_same_threads_) alignment_ = align(listing(tested), listing(reference));
  }

  void run() {
    if (!threads_[tested] && !threads_[reference]) return;
    for (const Side side : {tested, reference}) {
      std::vector<uint64_t> numbers;
      for (const Side whose : {tested, reference}) {
        if (threads_[whose] && (whose == side || has_same_threads_))
          numbers.push_back(threads_[whose]->number);
      }
      if (!numbers.empty())
        recordings_[side] = record_around(*subjects_[side]->tracer, phases_[side], numbers, plans_[side]);
    }
    conclude();
    if (!may_involve_other_blocks()) return;
    const uint64_t thread = (threads_[tested] ? threads_[tested] : threads_[reference])->number;
    const std::optional<Threads> wide = widest_scope(log(tested), plans_[tested].scope, thread);
    if (!wide) return;
    std::array<Recording, 2> wider;
    for (const Side side : {tested, reference}) {
      if (side == reference && !has_same_threads_) {
        wider[side] = std::move(recordings_[side]);
        continue;
      }
      plans_[side].scope.push_back(*wide);
      wider[side] = subjects_[side]->tracer->record(phases_[side], plans_[side]);
      if (wider[side].is_cut) return;
    }
    recordings_ = std::move(wider);
    conclude();
  }

 private:
  const Listing& listing(Side side) const { return subjects_[side]->tracer->listing(phases_[side]); }
  const Log& log(Side side) const { return recordings_[side].log; }

  bool may_involve_other_blocks() const {
    if (log(tested).events.empty() || (account_.divergence && account_.divergence->is_proved)) return false;
    using enum engine::Conditions::Flag;
    return !account_.divergence || subjects_[tested]->survey.blocks_communicate ||
           (subjects_[tested]->conditions & (blocks_backwards | in_step)) != 0;
  }

  void conclude() {
    const Runs runs{{&log(tested), &log(reference)},
                    {end_of(recordings_[tested], threads_[tested], account_),
                     end_of(recordings_[reference], threads_[reference], account_)},
                    account_.place ? &*account_.place : nullptr};
    const auto [own, other] = runs.ends;
    account_.is_written = threads_[tested].has_value();
    if (!account_.place && own != no_event) account_.fault = log(tested).site_of(own);
    if (account_.place && (account_.is_written ? own : other) != no_event) {
      const Side side = account_.is_written ? tested : reference;
      tell_history(subjects_[side]->tracer->stage(), log(side), runs.ends[side], account_);
    }
    account_.divergence.reset();
    account_.race.clear();
    if (account_.is_written && own == no_event) return;

    Comparison comparison = alignment_ ? compare_aligned(runs, *alignment_) : Comparison();
    const bool is_placed = comparison.parting.has_value();
    if (!is_placed && subjects_[reference] != nullptr) comparison = compare_by_values(runs);
    if (comparison.turn != no_event) account_.turn = log(tested).site_of(comparison.turn);
    if (comparison.parting) account_.divergence = divergence_at(*comparison.parting);
    if (own == no_event || (is_placed && comparison.parting->is_edit && account_.place)) return;

    std::vector<EventId> suspects{own};
    if (is_placed && !comparison.parting->is_edit)
      suspects.insert(suspects.begin(), comparison.parting->events[tested]);
    if (!is_placed && account_.place) {
      suspects = data_slice(log(tested), own, *account_.place);
      std::erase_if(suspects, [&](EventId id) { return !log(tested).statement(id).has_address; });
      std::ranges::sort(suspects);
    }
    look_for_hazards(suspects, is_placed && comparison.parting->is_edit);
  }

  Divergence divergence_at(const Parting& parting) const {
    const Side side = parting.events[tested] != no_event ? tested : reference;
    const EventId id = parting.events[side];
    Divergence divergence{
        .is_proved = parting.is_proved, .site = log(side).site_of(id), .inputs = log(side).input_values(id)};
    // An instruction that faulted has no result.
    if (side == reference || id != recordings_[tested].faulted) {
      divergence.expected = parting.expected;
      divergence.actual = parting.actual;
      // One side may have made a float with integer instructions.
      if (parting.expected && parting.actual &&
          parting.expected->bits.size() == parting.actual->bits.size() &&
          !is_floating(parting.actual->element))
        divergence.actual->element = parting.expected->element;
    }
    if (side == tested && parting.events[reference] != no_event && subjects_[reference] == recorded_)
      divergence.recorded = log(reference).site_of(parting.events[reference]);
    return divergence;
  }

  /// A race or an unset value among `suspects` becomes the divergence, unless that `is_edit`.
  void look_for_hazards(const std::vector<EventId>& suspects, bool is_edit) {
    using enum engine::Conditions::Flag;
    const Log& own = log(tested);
    const uint32_t conditions = subjects_[tested]->conditions;
    const Hazards hazards(own, (conditions & (lanes_backwards | lanes_forwards)) != 0);
    const bool sees_all_stores = plans_[tested].scope.front().count >= own.phase.block.count();
    for (const EventId id : suspects) {
      EventId store = hazards.racing_store(id);
      if (store == no_event && (conditions & late_copies) != 0 && !own.links_of(id).empty() &&
          own.statement(own.links_of(id)[0]).is("cp"))
        store = own.links_of(id)[0];
      if (store != no_event) account_.race = {own.site_of(id), own.site_of(store)};
      if (is_edit || (store == no_event && !(sees_all_stores && hazards.reads_unset(id)))) continue;
      if (!account_.divergence || account_.divergence->site.ptx_line != own.statement(id).instruction->line)
        account_.divergence = Divergence{.site = own.site_of(id), .inputs = own.input_values(id)};
      account_.divergence->kind = store != no_event ? Kind::race : Kind::unset;
      // The same code gave another value here, and the conditions changed nothing else that it could have
      // read.
      account_.divergence->is_proved =
          subjects_[reference] != recorded_ && account_.divergence->actual.has_value();
      if (store != no_event) name_lost_barrier(id);
      return;
    }
  }

  /// If the port is the recorded kernel less a barrier, that is where they part.
  void name_lost_barrier(EventId racing) {
    if (recorded_ == nullptr) return;
    const Log recorded{&recorded_->tracer->listing(recorded_->survey.phases.at(0)), log(tested).phase};
    const std::optional<Alignment> edits = align(listing(tested), *recorded.listing);
    if (!edits) return;
    const Event& event = log(tested).events[racing];
    const auto gap_to = [&](uint32_t statement) { return std::abs(int64_t{statement} - event.statement); };
    std::optional<uint32_t> lost;
    for (uint32_t nth = 0; nth < recorded.listing->statements().size(); ++nth) {
      const Statement& statement = recorded.listing->statements()[nth];
      const bool orders = statement.is_one_of({"bar", "barrier", "mbarrier", "membar", "fence"}) ||
                          statement.has("wait_group") || statement.has("wait_all");
      if (orders && edits->is_edited[reference][nth] && (!lost || gap_to(nth) < gap_to(*lost))) lost = nth;
    }
    if (!lost) return;
    Divergence divergence{Kind::race, edits->keeps_names && edits->edits == 1,
                          recorded.site_of(*lost, event.thread)};
    if (const uint32_t partner = edits->partners[reference][*lost]; partner != Alignment::none)
      divergence.recorded = std::exchange(divergence.site, log(tested).site_of(partner, event.thread));
    account_.divergence = std::move(divergence);
  }

  // By side. The reference is the recorded kernel, or the port's own usual run, or null.
  std::array<const Subject*, 2> subjects_;
  std::array<std::optional<ThreadId>, 2> threads_;
  std::array<Tracer::Plan, 2> plans_;
  std::array<Phase, 2> phases_;
  std::array<Recording, 2> recordings_;

  const Subject* recorded_;
  Account& account_;
  bool has_same_threads_ = false;
  std::optional<Alignment> alignment_;
};

}  // namespace

void tell_alone(const Subject& subject, Account& account) {
  const std::optional<ThreadId> thread = thread_of(subject, account);
  if (!thread) return;
  Tracer::Plan plan{.phase = thread->phase, .conditions = subject.conditions};
  const Recording recording =
      record_around(*subject.tracer, subject.survey.phases.at(thread->phase), {thread->number}, plan);
  const EventId end = end_of(recording, thread, account);
  if (end == no_event) fail<Unsupported>("one thread alone runs more instructions than can be followed");
  if (account.place) return tell_history(subject.tracer->stage(), recording.log, end, account);
  account.fault = recording.log.site_of(end);
}

void search_port(const Subject& port, const Subject* recorded, const Subject* usual, Account& account) {
  PortSearch(port, recorded, usual, account).run();
}

}  // namespace lockstep::explainer
