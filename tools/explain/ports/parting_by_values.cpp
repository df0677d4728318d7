// Two kernels that compute the same thing pass through many of the same values. So the search goes back from
// the store through values that the reference never had, to those that were made from values which it did
// have.

#include <set>
#include <unordered_set>

#include "tools/explain/ports/parting.h"

namespace lockstep::explainer {
namespace {

/// The bits of a value, and of each number in it as a double, so that a half equals the float it becomes.
std::vector<uint64_t> keys_of(const Use& use, uint64_t bits) {
  std::vector<uint64_t> keys{bits};
  if (!is_floating(use.element)) return keys;
  for (const double number : numbers_in(value_of(use, bits))) keys.push_back(std::bit_cast<uint64_t>(number));
  return keys;
}

class KnownValues {
 public:
  KnownValues(const Log& log, const std::vector<EventId>& events) {
    for (const EventId id : events) {
      const Statement& statement = log.statement(id);
      for (size_t nth = 0; nth < statement.results.size(); ++nth) {
        for (const uint64_t key : keys_of(statement.results[nth], log.results(id)[nth].bits))
          keys_.insert(key);
      }
      for (const ptx::Operand& operand : statement.instruction->operands) keys_.insert(operand.value);
    }
  }

  bool has(const Use& use, uint64_t bits) const {
    const std::vector<uint64_t> keys = keys_of(use, bits);
    const auto is_known = [&](uint64_t key) { return keys_.contains(key); };
    return use.is_predicate || is_known(keys[0]) ||
           (keys.size() > 1 && std::all_of(keys.begin() + 1, keys.end(), is_known));
  }

  /// The first result of the event that is not among them.
  std::optional<size_t> strange_result(const Log& log, EventId id) const {
    for (size_t nth = 0; nth < log.results(id).size(); ++nth) {
      if (!has(log.statement(id).results[nth], log.results(id)[nth].bits)) return nth;
    }
    return std::nullopt;
  }

 private:
  std::unordered_set<uint64_t> keys_;
};

std::multiset<uint64_t> value_inputs(const Log& log, EventId id) {
  std::multiset<uint64_t> values;
  for (size_t nth = 0; nth < log.inputs(id).size(); ++nth) {
    if (log.statement(id).inputs[nth].role == Use::Role::value) values.insert(log.inputs(id)[nth].bits);
  }
  return values;
}

/// The events that make a strange value out of known ones, and whose value reaches the store through strange
/// ones. The earliest comes first.
std::vector<EventId> frontier_of(const Log& log, EventId first, const KnownValues& known) {
  std::vector<EventId> frontier;
  std::vector<EventId> pending{first};
  std::unordered_set<EventId> seen;
  while (!pending.empty()) {
    const EventId id = pending.back();
    pending.pop_back();
    bool inherits = false;
    const auto follow = [&](EventId source) {
      if (source == no_event) return;
      inherits = true;
      if (seen.insert(source).second) pending.push_back(source);
    };
    log.for_each_input(id, [&](EventId peer, size_t nth) {
      const Use& use = log.statement(id).inputs[nth];
      if (use.role == Use::Role::value && !known.has(use, log.inputs(peer)[nth].bits))
        follow(log.inputs(peer)[nth].source);
    });
    if (!log.events[id].ran) log.for_each_source(id, true, follow);
    // A load inherits from a store of something strange. If the store is sound, it may be the wrong one.
    for (const EventId store : log.links_of(id)) {
      for (size_t nth = 0; nth < log.inputs(store).size(); ++nth) {
        const Use& use = log.statement(store).inputs[nth];
        if (use.role == Use::Role::value && !known.has(use, log.inputs(store)[nth].bits)) follow(store);
      }
    }
    if (!inherits && log.events[id].ran) frontier.push_back(id);
  }
  std::ranges::sort(frontier);
  return frontier;
}

/// How much two events look like the same step of a computation; 0 if not at all.
int likeness(const Log& one, EventId own, const Log& two, EventId other) {
  const std::span<const Access> ours = one.accesses_of(own);
  const std::span<const Access> theirs = two.accesses_of(other);
  const bool same_opcode = one.statement(own).is(two.statement(other).instruction->opcode);
  if (!ours.empty())
    return !theirs.empty() && same_opcode && ours[0].space == theirs[0].space &&
                   ours[0].owner == theirs[0].owner
               ? 1
               : 0;
  const std::multiset<uint64_t> inputs = value_inputs(one, own);
  const std::multiset<uint64_t> others = value_inputs(two, other);
  if (std::ranges::none_of(inputs, [&](uint64_t bits) { return bits != 0 && others.contains(bits); }))
    return 0;
  return 1 + (inputs == others ? 2 : 0) + (same_opcode ? 1 : 0);
}

Parting first_strange_value(const Runs& runs) {
  constexpr size_t most_candidates = 16;
  const Log& one = *runs.logs[tested];
  const Log& two = *runs.logs[reference];
  const std::vector<EventId> ours = data_slice(one, runs.ends[tested], *runs.place);
  const std::vector<EventId> theirs = data_slice(two, runs.ends[reference], *runs.place);
  const KnownValues known(two, theirs);
  const KnownValues own_values(one, ours);
  std::vector<EventId> frontier = frontier_of(one, ours[std::min<size_t>(1, ours.size() - 1)], known);
  frontier.resize(std::min(frontier.size(), most_candidates));

  // The reference's own last value stands in where no event is alike.
  Parting parting{
      {frontier.empty() ? ours.front() : frontier.front(), theirs[std::min<size_t>(1, theirs.size() - 1)]}};
  int best = 0;
  for (const EventId own : frontier) {
    for (const EventId other : theirs) {
      const int score = own_values.strange_result(two, other) ? likeness(one, own, two, other) : 0;
      if (score > best) parting.events = {own, other};
      best = std::max(best, score);
    }
  }
  const auto [own, other] = parting.events;
  if (!one.results(own).empty())
    parting.actual = one.execution_of(own).results[known.strange_result(one, own).value_or(0)];
  const bool is_last = ours.size() > 1 && own == ours[1];
  if (best == 0 && !is_last) parting.events[reference] = no_event;
  if ((best != 0 || is_last) && !two.results(other).empty())
    parting.expected = two.execution_of(other).results[own_values.strange_result(two, other).value_or(0)];
  return parting;
}

}  // namespace

Comparison compare_by_values(const Runs& runs) {
  const Log& log = *runs.logs[tested];
  const auto [own, other] = runs.ends;
  if (runs.place == nullptr || other == no_event)
    return own == no_event ? Comparison() : Comparison{Parting{{own, no_event}}};
  if (own != no_event) return {first_strange_value(runs)};

  const EventId last = log.last_of(runs.logs[reference]->events[other].thread);
  if (last == no_event) return {};
  const auto last_that = [&](const std::function<bool(EventId)>& test) {
    return test(last) ? last : log.find_before(last, test);
  };
  const EventId stray = last_that([&](EventId id) {
    return std::ranges::any_of(log.accesses_of(id), [&](const Access& access) {
      return access.writes && access.space == Access::Space::global && access.owner == runs.place->resource;
    });
  });
  const EventId turn = last_that([&](EventId id) {
    const Statement& statement = log.statement(id);
    return statement.instruction->guard &&
           (statement.is_control ||
            (!log.events[id].ran && statement.has_address && statement.results.empty()));
  });
  // A thread that stores elsewhere, and takes no branch after that, has not turned away.
  if (stray != no_event && (turn == no_event || turn < stray)) return {Parting{{stray, other}}};
  return turn == no_event ? Comparison() : Comparison{Parting{{turn, other}}, turn};
}

}  // namespace lockstep::explainer
