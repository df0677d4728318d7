// An event's *counterpart* is the same thread at the partner statement, for the same time. An event is *odd*
// if it has none, or has another effect than that. The search goes from odd events to the odd sources of
// their differing inputs, and an odd event that none of those explains is a *root*.

#include <unordered_map>

#include "tools/explain/ports/parting.h"

namespace lockstep::explainer {
namespace {

Side opposite(Side side) {
  return side == tested ? reference : tested;
}

class Search {
 public:
  Search(const Runs& runs, const Alignment& alignment) : runs_(runs), alignment_(alignment) {
    pair_events();
    for (const Side side : {tested, reference}) {
      seen_[side].resize(log(side).events.size());
      scanned_[side].resize(log(side).events.size());
      find_inherited(side);
    }
  }

  Comparison run() {
    Comparison comparison;
    const auto [own, other] = runs_.ends;
    if (own == no_event && other != no_event) comparison.turn = turn_from(other);
    follow(own, other);
    // A fault may be where the reference went on unharmed.
    if (runs_.place == nullptr && own != no_event && has_partner(tested, own)) push(tested, own);
    while (!pending_.empty()) {
      const auto [side, id] = pending_.back();
      pending_.pop_back();
      visit(side, id);
    }
    if (roots_.empty()) return comparison;
    const Root& best = *std::ranges::min_element(
        roots_, {}, [](const Root& root) { return std::pair(root.rank, root.time); });
    comparison.parting = best.parting;
    const bool has_rival = std::ranges::count(roots_, Rank::load, &Root::rank) != 0;
    comparison.parting->is_proved =
        alignment_.keeps_names && (is_exact_ || alignment_.edits == 1) &&
        (best.rank == Rank::edit ? best.parting.actual || alignment_.hunks == 1
                                 : best.rank == Rank::later_edit && alignment_.edits == 1 && !has_rival);
    return comparison;
  }

 private:
  /// The likeliest first.
  enum class Rank : uint8_t {
    edit,        ///< Its inputs agree.
    load,        ///< Not edited, and yet it reads something else.
    later_edit,  ///< Its inputs differ already.
    other,
  };

  struct Root {
    Rank rank = Rank::other;
    EventId time = no_event;  ///< In the tested log.
    Parting parting;
  };

  const Log& log(Side side) const { return *runs_.logs[side]; }
  bool has_partner(Side side, EventId id) const {
    return alignment_.partners[side][log(side).events[id].statement] != Alignment::none;
  }
  bool is_edited(Side side, EventId id) const {
    return alignment_.is_edited[side][log(side).events[id].statement];
  }

  void pair_events() {
    std::array<std::unordered_map<uint64_t, std::vector<std::pair<uint32_t, EventId>>>, 2> threads;
    for (const Side side : {tested, reference}) {
      counterparts_[side].assign(log(side).events.size(), no_event);
      for (EventId id = 0; id < log(side).events.size(); ++id) {
        const Event& event = log(side).events[id];
        if (has_partner(side, id))
          threads[side][event.thread].emplace_back(
              side == tested ? event.statement : alignment_.partners[side][event.statement], id);
      }
    }
    for (auto& [thread, own] : threads[tested]) {
      auto& others = threads[reference][thread];
      std::ranges::sort(own);
      std::ranges::sort(others);
      auto other = others.begin();
      for (const auto& [statement, id] : own) {
        while (other != others.end() && other->first < statement) ++other;
        if (other == others.end() || other->first != statement) continue;
        counterparts_[tested][id] = other->second;
        counterparts_[reference][(other++)->second] = id;
      }
    }
  }

  void find_inherited(Side side) {
    inherits_[side].resize(log(side).events.size());
    for (EventId id = 0; id < log(side).events.size(); ++id) {
      if (has_partner(side, id)) continue;
      log(side).for_each_source(id, false, [&](EventId source) {
        if (passes_on_difference(side, source)) inherits_[side][id] = true;
      });
    }
  }

  bool passes_on_difference(Side side, EventId id) const {
    return has_partner(side, id) ? is_odd(side, id) && !log(side).statement(id).takes_an_address()
                                 : inherits_[side][id];
  }

  bool is_odd(Side side, EventId id) const {
    const EventId other = counterparts_[side][id];
    if (other == no_event) return true;
    const Log& one = log(side);
    const Log& two = log(opposite(side));
    const Statement& statement = one.statement(id);
    const auto same_access = [](const Access& a, const Access& b) {
      return a.is_at(b) && a.digest == b.digest && a.writes == b.writes;
    };
    if (one.events[id].ran != two.events[other].ran ||
        !std::ranges::equal(one.results(id), two.results(other), {}, &Slot::bits, &Slot::bits))
      return true;
    if (!one.events[id].ran) return false;
    if (statement.results.empty() || statement.is_atomic) {
      if (!std::ranges::equal(one.accesses_of(id), two.accesses_of(other), same_access)) return true;
      // The log has no accesses for these.
      const bool acts_unseen = statement.is_control || statement.has("param");
      if (acts_unseen && !std::ranges::equal(one.inputs(id), two.inputs(other), {}, &Slot::bits, &Slot::bits))
        return true;
      if (acts_unseen && is_edited(side, id)) return true;
    }
    return is_edited(side, id) &&
           (statement.has("cc") || two.statement(other).is_control ||
            (alignment_.keeps_names && !std::ranges::equal(statement.results, two.statement(other).results,
                                                           {}, &Use::name, &Use::name)));
  }

  void push(Side side, EventId id) {
    if (side == reference && counterparts_[side][id] != no_event)
      return push(tested, counterparts_[side][id]);
    if (seen_[side][id]) return;
    seen_[side][id] = true;
    pending_.emplace_back(side, id);
  }

  /// The event that really wrote a register, behind added or removed ones whose guards failed.
  EventId real_source(Side side, EventId source, const Use& use) const {
    while (source != no_event && !has_partner(side, source) && !log(side).events[source].ran) {
      const std::vector<Use>& results = log(side).statement(source).results;
      const auto kept = std::ranges::find(results, use.reg, &Use::reg);
      if (kept == results.end()) break;
      source = log(side).results(source)[kept - results.begin()].source;
    }
    return source;
  }

  /// For the two sources of something that differs at `time`. Returns whether either is a cause.
  bool follow(EventId own, EventId other, EventId time = no_event, Parting values = {}) {
    const bool is_added = own != no_event && !has_partner(tested, own);
    const bool is_removed = other != no_event && !has_partner(reference, other);
    if (is_added || is_removed) {
      const bool is_late =
          (is_added && inherits_[tested][own]) || (is_removed && inherits_[reference][other]);
      values.events = {is_added ? own : no_event, other};
      values.is_edit = true;
      roots_.push_back({is_late ? Rank::later_edit : Rank::edit, is_added ? own : time, std::move(values)});
    }
    bool is_explained = false;
    for (const auto& [side, id] : {std::pair(tested, own), std::pair(reference, other)}) {
      if (id == no_event || !is_odd(side, id)) continue;
      push(side, id);
      is_explained = true;
    }
    return is_explained;
  }

  bool follow_register(const std::array<const Use*, 2>& uses, const std::array<Slot, 2>& slots,
                       EventId time) {
    return follow(real_source(tested, slots[tested].source, *uses[tested]),
                  real_source(reference, slots[reference].source, *uses[reference]), time,
                  {.expected = value_of(*uses[reference], slots[reference].bits),
                   .actual = value_of(*uses[tested], slots[tested].bits)});
  }

  bool is_odd_turn(Side side, EventId id) const {
    if (!log(side).statement(id).is_control) return false;
    return has_partner(side, id) ? counterparts_[side][id] != no_event && is_odd(side, id)
                                 : log(side).events[id].ran;
  }

  /// The tested event at which the thread of a reference's event went another way.
  EventId turn_from(EventId id) const {
    if (const EventId own = counterparts_[reference][id]; own != no_event)
      return log(tested).events[own].ran ? no_event : own;
    const EventId last = log(tested).last_of(log(reference).events[id].thread);
    if (last == no_event) return no_event;
    const auto is_turn = [&](EventId earlier) {
      return is_odd_turn(tested, earlier) && log(tested).statement(earlier).instruction->guard;
    };
    return is_turn(last) ? last : log(tested).find_before(last, is_turn);
  }

  /// Follows the branch at which the event's thread parted from its twin. Returns whether there is one.
  bool follow_turn(Side side, EventId id) {
    EventId last_paired = no_event;
    std::vector<EventId> passed;
    const EventId turn = log(side).find_before(id, [&](EventId earlier) {
      if (last_paired == no_event) last_paired = counterparts_[side][earlier];
      passed.push_back(earlier);
      return scanned_[side][earlier] != Scan::not_yet || is_odd_turn(side, earlier);
    });
    bool is_found = turn != no_event && scanned_[side][turn] != Scan::no_turn;
    if (turn != no_event && scanned_[side][turn] == Scan::not_yet) {
      side == tested ? follow(turn, no_event, turn) : follow(no_event, turn);
    } else if (!is_found && last_paired != no_event && counterparts_[side][id] == no_event) {
      is_found = follow_twins_turn(opposite(side), last_paired);
    }
    for (const EventId earlier : passed) scanned_[side][earlier] = is_found ? Scan::turn : Scan::no_turn;
    return is_found;
  }

  /// The branch may exist only on the other side, where it then comes after the last event that both have.
  bool follow_twins_turn(Side side, EventId last_paired) {
    const std::vector<Event>& events = log(side).events;
    for (EventId id = last_paired; id < events.size(); ++id) {
      if (events[id].thread != events[last_paired].thread) continue;
      if (is_odd_turn(side, id)) return side == tested ? follow(id, no_event, id) : follow(no_event, id);
      if (id != last_paired && has_partner(side, id)) break;
    }
    return false;
  }

  /// The reference's input that stands for a tested one.
  std::optional<size_t> matching_input(const Statement& own, size_t nth, const Statement& other) const {
    const Use& use = own.inputs[nth];
    const auto found = std::ranges::find_if(other.inputs, [&](const Use& candidate) {
      return candidate.role == use.role && candidate.operand == use.operand &&
             candidate.position == use.position && (!alignment_.keeps_names || candidate.name == use.name);
    });
    return found == other.inputs.end() ? std::nullopt : std::optional<size_t>(found - other.inputs.begin());
  }

  /// Returns whether a source explains why the two differ. `differs` says whether any input does.
  bool follow_inputs(EventId own, EventId other, bool& differs) {
    const Log& one = log(tested);
    const Log& two = log(reference);
    const bool both_ran = one.events[own].ran && two.events[other].ran;
    const bool same_places = !one.accesses_of(own).empty() &&
                             std::ranges::equal(one.accesses_of(own), two.accesses_of(other), &Access::is_at);
    const bool is_end = own == runs_.ends[tested] && runs_.place != nullptr;
    const std::optional<size_t> stored = is_end ? one.stored_input(own, *runs_.place) : std::nullopt;
    bool is_explained = false;
    one.for_each_input(own, [&](EventId peer, size_t nth) {
      const Use& use = one.statement(own).inputs[nth];
      const EventId twin = counterparts_[tested][peer];
      const std::optional<size_t> match = matching_input(one.statement(own), nth, two.statement(other));
      const bool matters =
          use.role == Use::Role::guard ||
          (both_ran && (use.role == Use::Role::address ? !same_places : !stored || nth == *stored));
      if (!matters || twin == no_event || !match ||
          one.inputs(peer)[nth].bits == two.inputs(twin)[*match].bits)
        return;
      differs = true;
      is_explained |= follow_register({&use, &two.statement(other).inputs[*match]},
                                      {one.inputs(peer)[nth], two.inputs(twin)[*match]}, own);
    });
    if (!both_ran || (!same_places && !one.accesses_of(own).empty())) return is_explained;
    one.for_each_peer(own, [&](EventId peer) {
      if (counterparts_[tested][peer] == no_event) return;
      const std::span<const EventId> ours = one.links_of(peer);
      const std::span<const EventId> theirs = two.links_of(counterparts_[tested][peer]);
      for (size_t nth = 0; nth < std::max(ours.size(), theirs.size()); ++nth)
        is_explained |= follow(nth < ours.size() ? ours[nth] : no_event,
                               nth < theirs.size() ? theirs[nth] : no_event, own);
    });
    return is_explained;
  }

  /// What two counterparts made or stored, where that differs.
  Parting parting_at(EventId own, EventId other) const {
    Parting parting{{own, other}, {}, {}, is_edited(tested, own)};
    const Execution actual = log(tested).execution_of(own);
    const Execution expected = log(reference).execution_of(other);
    for (size_t nth = std::min(actual.results.size(), expected.results.size()); nth-- != 0;) {
      if (actual.results[nth].bits == expected.results[nth].bits) continue;
      parting.expected = expected.results[nth];
      parting.actual = actual.results[nth];
    }
    return parting;
  }

  /// The log lacks what wgmma reads, and does not say which part of a wide copy or load came from where.
  bool blurs_sources(Side side, EventId id) const {
    const Statement& statement = log(side).statement(id);
    if (statement.is("wgmma") || statement.has("bulk")) return true;
    const EventId other = counterparts_[side][id];
    if (other == no_event || statement.results.size() < 2 || log(side).links_of(id).empty()) return false;
    const std::span<const Slot> ours = log(side).results(id);
    const std::span<const Slot> theirs = log(opposite(side)).results(other);
    size_t differing = 0;
    for (size_t nth = 0; nth < std::min(ours.size(), theirs.size()); ++nth)
      differing += ours[nth].bits != theirs[nth].bits ? 1 : 0;
    return differing > 1;
  }

  void visit(Side side, EventId id) {
    if (blurs_sources(side, id)) is_exact_ = false;
    if (!has_partner(side, id)) {
      log(side).for_each_source(id, false, [&](EventId source) {
        if (passes_on_difference(side, source)) push(side, source);
      });
      return;
    }
    const EventId other = counterparts_[side][id];
    if (other == no_event) {
      follow_turn(side, id);
      return;
    }
    const Log& one = log(tested);
    const Log& two = log(reference);
    const Statement& statement = one.statement(id);
    bool differs = false;
    bool is_explained = follow_inputs(id, other, differs);
    if (!one.events[id].ran && !two.events[other].ran) {
      for (size_t nth = 0; nth < std::min(statement.results.size(), two.results(other).size()); ++nth) {
        if (one.results(id)[nth].bits == two.results(other)[nth].bits) continue;
        is_explained |= follow_register({&statement.results[nth], &two.statement(other).results[nth]},
                                        {one.results(id)[nth], two.results(other)[nth]}, id);
      }
    }
    // After a turn in a loop, counterparts belong to different rounds.
    if (differs && !is_explained) is_explained = follow_turn(tested, id);
    if (is_edited(tested, id)) {
      roots_.push_back({is_explained ? Rank::later_edit : Rank::edit, id, parting_at(id, other)});
    } else if (!is_explained && (statement.is_control || !statement.takes_an_address())) {
      roots_.push_back({statement.has_address && !statement.is_atomic ? Rank::load : Rank::other, id,
                        parting_at(id, other)});
    }
  }

  enum class Scan : uint8_t { not_yet, turn, no_turn };

  const Runs& runs_;
  const Alignment& alignment_;
  // By side and event.
  std::array<std::vector<EventId>, 2> counterparts_;
  std::array<std::vector<bool>, 2> inherits_;  ///< It has no partner, and its inputs differ already.
  std::array<std::vector<bool>, 2> seen_;
  std::array<std::vector<Scan>, 2> scanned_;  ///< Whether follow_turn() found one at or before it.
  std::vector<std::pair<Side, EventId>> pending_;
  std::vector<Root> roots_;
  bool is_exact_ = true;  ///< No event on the way blurs its sources.
};

}  // namespace

Comparison compare_aligned(const Runs& runs, const Alignment& alignment) {
  return Search(runs, alignment).run();
}

}  // namespace lockstep::explainer
