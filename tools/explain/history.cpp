#include "tools/explain/history.h"

#include <cmath>
#include <utility>

#include "tools/explain/earlier_steps.h"
#include "trace/describe.h"

namespace lockstep::explainer {
namespace {

constexpr size_t most_feeders = 400;

std::optional<Origin> origin_of(const Stage& stage, const Log& log, EventId id) {
  const Statement& statement = log.statement(id);
  if (statement.is_one_of({"tex", "tld4"})) {
    const auto handle = std::ranges::find(statement.inputs, Use::Role::address, &Use::role);
    if (handle == statement.inputs.end()) return std::nullopt;
    const trace::Resource* texture =
        stage.behind_handle(log.inputs(id)[handle - statement.inputs.begin()].bits);
    if (texture == nullptr) return std::nullopt;
    return Origin{texture->id, describe(*texture)};
  }
  if (!log.links_of(id).empty()) return std::nullopt;
  for (const Access& access : log.accesses_of(id)) {
    if (access.space == Access::Space::parameters) return Origin{.byte = access.offset, .size = access.size};
    const auto live = stage.state().resources().find(access.owner);
    if (access.reads && access.space == Access::Space::global && live != stage.state().resources().end())
      return Origin{live->first, describe(live->second.resource), access.offset, access.size};
  }
  return std::nullopt;
}

/// Looks for NaNs, or for all that is not finite.
struct Oddity {
  bool is_nan = false;

  bool is_in(const Value& value) const {
    return is_floating(value.element) && std::ranges::any_of(numbers_in(value), [&](double number) {
             return is_nan ? std::isnan(number) : !std::isfinite(number);
           });
  }
  bool is_in(const std::vector<Value>& values) const {
    return std::ranges::any_of(values, [&](const Value& value) { return is_in(value); });
  }
};

/// The nearest event at or behind `sources` whose result is odd. What only moves bits is looked through, and
/// if it leads to nothing odd, the answer is the nearest load.
EventId nearest_odd(const Log& log, std::vector<EventId> sources, Oddity oddity, std::vector<bool>& seen) {
  EventId load = no_event;
  for (size_t nth = 0; nth < sources.size(); ++nth) {
    const EventId id = sources[nth];
    if (id == no_event || seen[id]) continue;
    seen[id] = true;
    const Statement& statement = log.statement(id);
    const auto is_float = [](const Use& use) { return is_floating(use.element); };
    if (log.events[id].ran && std::ranges::any_of(statement.results, is_float)) {
      if (oddity.is_in(log.execution_of(id).results)) return id;
      continue;
    }
    if (load == no_event && statement.has_address && !statement.results.empty() && log.links_of(id).empty())
      load = id;
    log.for_each_source(id, true, [&](EventId source) { sources.push_back(source); });
  }
  return load;
}

/// Goes back from the stored value for as long as an input is odd too.
EventId first_odd(const Log& log, EventId writer, const Place& place, Oddity oddity) {
  std::vector<bool> seen(log.events.size());
  const std::optional<size_t> stored = log.stored_input(writer, place);
  std::vector<EventId> sources;
  if (stored) {
    sources = {log.inputs(writer)[*stored].source};
  } else {
    log.for_each_source(writer, true, [&](EventId source) { sources.push_back(source); });
  }
  for (EventId last = writer;;) {
    const EventId id = nearest_odd(log, std::exchange(sources, {}), oddity, seen);
    if (id == no_event) return last;
    last = id;
    const Statement& statement = log.statement(id);
    log.for_each_input(id, [&](EventId peer, size_t nth) {
      const Use& use = statement.inputs[nth];
      const Slot& input = log.inputs(peer)[nth];
      const bool is_moved =
          !is_floating(use.element) && statement.is_one_of({"mov", "shfl", "selp"}) && !use.is_predicate;
      if (use.role == Use::Role::value && (is_moved || oddity.is_in(value_of(use, input.bits))))
        sources.push_back(input.source);
    });
    log.for_each_peer(id, [&](EventId peer) {
      sources.insert(sources.end(), log.links_of(peer).begin(), log.links_of(peer).end());
    });
  }
}

}  // namespace

void tell_history(const Stage& stage, const Log& log, EventId writer, Account& account) {
  const Place& place = account.place.value();
  const auto execution_of = [&](EventId id) {
    Execution execution = log.execution_of(id);
    execution.origin = origin_of(stage, log, id);
    return execution;
  };
  account.writer = log.site_of(writer);
  std::vector<EventId> slice = data_slice(log, writer, place);
  slice.erase(slice.begin());
  account.feeder_count = slice.size();
  slice.resize(std::min(slice.size(), most_feeders));
  std::ranges::sort(slice);
  account.feeders.clear();
  for (const EventId id : slice) account.feeders.push_back(execution_of(id));

  account.non_finite.reset();
  if (account.is_written && account.actual && Oddity().is_in(*account.actual)) {
    const EventId first = first_odd(log, writer, place, {Oddity{true}.is_in(*account.actual)});
    // The log lacks what wgmma reads, so it may only have passed the value on.
    if (!log.statement(first).is("wgmma")) account.non_finite = execution_of(first);
  }

  std::vector<Origin*> origins;
  for (Execution& feeder : account.feeders) {
    if (feeder.origin) origins.push_back(&*feeder.origin);
  }
  if (account.non_finite && account.non_finite->origin) origins.push_back(&*account.non_finite->origin);
  find_earlier_steps(stage.reader(), account.step, origins);
}

}  // namespace lockstep::explainer
