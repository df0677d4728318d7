#include "tools/explain/engines/suspects.h"

#include "tools/explain/engines/latitude.h"
#include "tools/explain/hazards.h"

namespace lockstep::explainer {
namespace {

using Kind = Divergence::Kind;

/// Whether some load has got from that statement's store what cpu gets, and not merely zeros.
bool was_ever_seen(const Log& log, uint32_t store, const std::vector<bool>& has_departed) {
  for (EventId id = 0; id < log.events.size(); ++id) {
    if (has_departed[id] || log.links_of(id).empty() || log.results(id).empty() ||
        log.statement(id).is_atomic)
      continue;
    if (log.results(id)[0].bits != 0 && log.events[log.links_of(id).front()].statement == store) return true;
  }
  return false;
}

/// By event: whether its result was copied on to become the target of a call. Each engine has its own.
std::vector<bool> find_function_addresses(const Log& log) {
  std::vector<bool> found(log.events.size());
  const auto mark = [&](EventId source) {
    if (source != no_event) found[source] = true;
  };
  for (EventId id = log.events.size(); id-- != 0;) {
    const Statement& statement = log.statement(id);
    if (found[id] && statement.is_one_of({"mov", "ld", "st"})) log.for_each_source(id, true, mark);
    for (size_t nth = 0; statement.is("call") && nth < statement.inputs.size(); ++nth) {
      const Use& use = statement.inputs[nth];
      if (use.role != Use::Role::guard &&
          statement.instruction->operands.at(use.operand).kind == ptx::OperandKind::reg)
        mark(log.inputs(id)[nth].source);
    }
  }
  return found;
}

/// A load of what the launch has stored is seldom at fault itself. Either the store never arrives, or it
/// does, and the barrier between the two does not wait for it. A copy is never cleared by its other runs,
/// since no probe sees what it moves.
void look_behind_load(const Log& log, const std::vector<bool>& has_departed, Suspect& suspect) {
  const EventId load = suspect.event;
  if (!log.statement(load).has_address || log.statement(load).is_atomic || log.links_of(load).empty()) return;
  const std::span<const EventId> stores = log.links_of(load);
  const EventId store = stores[suspect.result * stores.size() / log.results(load).size()];
  suspect.to_isolate = {store, load};
  EventId cause = store;
  const bool is_plain = !log.statement(store).is_atomic && !log.statement(store).is("cp");
  if (is_plain && was_ever_seen(log, log.events[store].statement, has_departed)) {
    const EventId barrier = log.find_before(load, [&](EventId id) { return log.statement(id).is_barrier; });
    cause = barrier != no_event && log.events[store].thread != log.events[load].thread ? barrier : load;
  }
  suspect.divergence.site = log.site_of(cause);
  suspect.divergence.inputs = log.input_values(cause);
}

}  // namespace

std::vector<Suspect> find_suspects(const Log& log, const std::vector<Departure>& departures,
                                   const std::vector<bool>& is_on_the_way, bool sees_all_stores) {
  if (departures.empty()) return {};
  const Hazards hazards(log);
  const std::vector<bool> is_function_address = find_function_addresses(log);
  std::vector<bool> has_departed(log.events.size());  // In its first result.
  std::set<uint64_t> reordered;  // Threads whose atomics, and so whose locks, came in another order.
  std::map<std::pair<uint32_t, Kind>, Suspect> found;
  for (const auto& [id, result, bits] : departures) {
    has_departed[id] = result == 0;
    if (log.statement(id).is_atomic) reordered.insert(log.events[id].thread);
    const Use& use = log.statement(id).results[result];
    const Value expected = value_of(use, bits);
    const Value actual = value_of(use, log.results(id)[result].bits);
    Kind kind = is_function_address[id] ? Kind::unspecified : classify(log, id, expected, actual);
    const bool is_load = log.statement(id).has_address && !log.statement(id).is_atomic;
    const EventId racing_store = is_load ? hazards.racing_store(id) : no_event;
    if (racing_store != no_event) {
      kind = reordered.contains(log.events[id].thread) ? Kind::unspecified : Kind::race;
    } else if (hazards.reads_unset(id)) {
      kind = sees_all_stores || !is_load ? Kind::unset : Kind::unspecified;
    }
    Suspect& suspect = found[{log.events[id].statement, kind}];
    suspect.departed.push_back(id);
    if (suspect.event != no_event && (suspect.is_on_the_way || !is_on_the_way[id])) continue;
    suspect.divergence = {.kind = kind,
                          .site = log.site_of(id),
                          .inputs = log.input_values(id),
                          .expected = expected,
                          .actual = actual};
    suspect.event = id;
    suspect.is_on_the_way = is_on_the_way[id];
    suspect.result = result;
    suspect.racing_store = kind == Kind::race ? racing_store : no_event;
    suspect.to_isolate = {id};
  }
  std::vector<Suspect> suspects;
  for (auto& entry : found) {
    Suspect& suspect = suspects.emplace_back(std::move(entry.second));
    if (suspect.is_wrong()) look_behind_load(log, has_departed, suspect);
  }
  std::ranges::sort(suspects, {}, [](const Suspect& suspect) {
    return std::tuple(!suspect.is_wrong(), !suspect.is_on_the_way, suspect.event);
  });
  return suspects;
}

Suspect suspect_store(const Log& log, EventId store, const Value& expected, const Value& actual) {
  const EventId racing_store = Hazards(log).racing_store(store);
  return {
      .divergence = {.kind = racing_store != no_event ? Kind::race : classify(log, store, expected, actual),
                     .site = log.site_of(store),
                     .inputs = log.input_values(store),
                     .expected = expected,
                     .actual = actual},
      .event = store,
      .is_on_the_way = true,
      .racing_store = racing_store,
      .to_isolate = {store}};
}

}  // namespace lockstep::explainer
