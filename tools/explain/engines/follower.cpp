#include "tools/explain/engines/follower.h"

#include <utility>

#include "replay/memory/relocation.h"

namespace lockstep::explainer {

void Follower::lose_track(const Log& log, EventId id, Thread& thread) {
  if (thread.is_in_foreign_call) return;
  const EventId turn =
      log.find_before(id, [&](EventId earlier) { return log.statement(earlier).is_control; });
  if (turn == no_event) fail<Unsupported>("the engine does not run a probe's own instructions as it should");
  thread.is_in_foreign_call = log.statement(turn).is("call");
  thread.is_lost = !thread.is_in_foreign_call;
  if (thread.is_lost) turns_.push_back(turn);
}

uint64_t Follower::shift_of(const Log& log, EventId id, const Use& use, uint64_t own, uint64_t engines) {
  const Statement& statement = log.statement(id);
  const uint64_t gap = use.cut(engines - own);
  if (gap == 0 || use.is_predicate || is_floating(use.element)) return 0;
  const auto learn = [&] {
    known_shifts_.insert(static_cast<uint32_t>(gap));
    return gap;
  };
  if (statement.has_address) {
    const bool is_pointer =
        use.bytes == 8 && engines != 0 && (replay::looks_like_address(own) || trace::is_tagged(own));
    return is_pointer || (!log.links_of(id).empty() && known_shifts_.contains(static_cast<uint32_t>(gap)))
               ? learn()
               : 0;
  }
  if (statement.takes_an_address()) return learn();
  std::vector<uint64_t> inherited;
  log.for_each_source(id, true, [&](EventId source) {
    if (shifts_[source] != 0) inherited.push_back(shifts_[source]);
  });
  if (inherited.empty()) return 0;
  // Only a sum must keep the distance. Of masks and shifts of an address, nothing can be said.
  const auto is_gap = [&](uint64_t shift) {
    return static_cast<uint32_t>(shift) == static_cast<uint32_t>(gap);
  };
  const bool is_checkable = log.events[id].ran && inherited.size() == 1 &&
                            statement.is_one_of({"add", "sub", "mad"}) && !statement.has("cc");
  return !is_checkable || is_gap(inherited[0]) || is_gap(-inherited[0]) ? learn() : inherited[0];
}

void Follower::follow(const Log& log, EventId id, std::span<Slot> results) {
  shifts_.resize(id + size_t{1});
  const Event& event = log.events[id];
  const uint64_t nth_thread = event.thread - plan_.scope.first;
  Thread& thread = threads_[nth_thread];
  if (!plan_.is_logged[event.statement] || thread.is_lost || thread.position >= plan_.capacity) return;
  const uint8_t* record =
      &records_[nth_thread * plan_.slot_bytes() + Instrumentation::header_bytes + thread.position];
  if (load<uint32_t>(record) != event.statement + 1) return lose_track(log, id, thread);
  thread.is_in_foreign_call = false;

  const Statement& statement = log.statement(id);
  const RecordLayout layout = record_layout(statement);
  thread.position += layout.size;
  bool has_departed = false;
  for (uint32_t nth = 0; nth < results.size(); ++nth) {
    const Use& use = statement.results[nth];
    uint64_t engines = 0;
    std::memcpy(&engines, record + layout.offsets[nth], use.bytes);
    const uint64_t shift = shift_of(log, id, use, results[nth].bits, engines);
    if (shift != 0) shifts_[id] = shift;
    const uint64_t expected = std::exchange(results[nth].bits, use.cut(engines - shift));
    // A register that a failed guard leaves alone may never have been set.
    const bool is_set = event.ran || results[nth].source != no_event;
    if (is_set && results[nth].bits != expected && !std::exchange(has_departed, true))
      departures_.push_back({id, nth, expected});
    ++compared_;
  }
}

}  // namespace lockstep::explainer
