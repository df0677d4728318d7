#include "tools/explain/log.h"

#include <cmath>
#include <limits>

namespace lockstep::explainer {
namespace {

trace::Dim3 position_in(const trace::Dim3& size, uint64_t number) {
  return {static_cast<uint32_t>(number % size.x), static_cast<uint32_t>(number / size.x % size.y),
          static_cast<uint32_t>(number / size.x / size.y)};
}

std::vector<Value> values_of(const std::vector<Use>& uses, std::span<const Slot> slots) {
  std::vector<Value> values;
  values.reserve(uses.size());
  for (size_t nth = 0; nth < uses.size(); ++nth) values.push_back(value_of(uses[nth], slots[nth].bits));
  return values;
}

}  // namespace

Threads Phase::warp_around(uint64_t thread) const {
  const Threads whole = block_around(thread);
  const uint64_t first = whole.first + round_down(thread - whole.first, warp_size);
  return {first, std::min<uint64_t>(warp_size, whole.end() - first)};
}

EventId Log::writer_of(const Place& place) const {
  const auto writes_it = [&](const Access& access) { return access.writes && access.holds(place); };
  for (EventId id = events.size(); id-- != 0;) {
    if (std::ranges::any_of(accesses_of(id), writes_it)) return id;
  }
  return no_event;
}

std::optional<size_t> Log::stored_input(EventId store, const Place& place) const {
  const Statement& code = statement(store);
  if (!code.is_one_of({"st", "sust"}) || accesses_of(store).empty()) return std::nullopt;
  const Access& access = accesses_of(store).front();
  const size_t count = std::max<size_t>(code.instruction->operands.at(1).elements.size(), 1);
  const uint64_t position =
      code.has("p") ? place.channel : (place.byte - access.offset) * count / access.size;
  for (size_t nth = 0; nth < code.inputs.size(); ++nth) {
    if (code.inputs[nth].operand == 1 && code.inputs[nth].position == position) return nth;
  }
  return std::nullopt;
}

EventId Log::last_of(uint64_t thread) const {
  for (EventId id = events.size(); id-- != 0;) {
    if (events[id].thread == thread) return id;
  }
  return no_event;
}

EventId Log::find_before(EventId id, const std::function<bool(EventId)>& test) const {
  do {
    id = events[id].previous;
  } while (id != no_event && !test(id));
  return id;
}

Site Log::site_of(uint32_t statement, uint64_t thread) const {
  const Statement& code = listing->statements()[statement];
  return {position_in(phase.grid, phase.block_of(thread)),
          position_in(phase.block, thread % phase.block.count()),
          listing->is_port(),
          code.instruction->line,
          listing->guard_of(code),
          listing->text_of(code),
          code.source};
}

std::vector<Value> Log::input_values(EventId id) const {
  return values_of(statement(id).inputs, inputs(id));
}

Execution Log::execution_of(EventId id) const {
  return {site_of(id), input_values(id), values_of(statement(id).results, results(id))};
}

std::vector<EventId> data_slice(const Log& log, EventId writer, const Place& place) {
  std::vector<EventId> slice{writer};
  std::vector<bool> seen(log.events.size());
  const auto add = [&](EventId source) {
    if (source == no_event || seen[source]) return;
    seen[source] = true;
    slice.push_back(source);
  };
  if (const std::optional<size_t> stored = log.stored_input(writer, place)) {
    add(log.inputs(writer)[*stored].source);
  } else if (!log.statement(writer).is_one_of({"st", "sust"})) {
    log.for_each_source(writer, true, add);
  }
  for (size_t nth = 1; nth < slice.size(); ++nth) log.for_each_source(slice[nth], true, add);
  std::erase_if(slice, [&](EventId id) { return !log.events[id].ran; });
  return slice;
}

std::vector<bool> full_slice(const Log& log, const std::vector<EventId>& ends) {
  std::vector<bool> bears(log.events.size());
  std::vector<bool> precedes(log.events.size());  // An event that bears on them follows in its thread.
  for (const EventId end : ends) {
    if (end != no_event) bears[end] = true;
  }
  for (EventId id = log.events.size(); id-- != 0;) {
    if (precedes[id] && log.statement(id).is_control) bears[id] = true;
    if (bears[id]) log.for_each_source(id, false, [&](EventId source) { bears[source] = true; });
    const EventId previous = log.events[id].previous;
    if (previous != no_event && (bears[id] || precedes[id])) precedes[previous] = true;
  }
  return bears;
}

Value value_of(const Use& use, uint64_t bits) {
  Value value{use.name, Bytes(std::min<size_t>(use.bytes, sizeof bits)), use.element, use.is_predicate};
  std::memcpy(value.bits.data(), &bits, value.bits.size());
  return value;
}

std::vector<double> numbers_in(const Value& value) {
  std::vector<double> numbers(value.bits.size() / element_bytes(value.element));
  decode(value.element, value.bits.data(), numbers.size(), numbers.data());
  return numbers;
}

double distance(const Value& one, const Value& other) {
  if (one.bits == other.bits) return 0;
  const std::vector<double> ones = numbers_in(one);
  const std::vector<double> others = numbers_in(other);
  double largest = std::numeric_limits<double>::min();
  for (size_t nth = 0; nth < std::min(ones.size(), others.size()); ++nth) {
    if (ones[nth] == others[nth] || (std::isnan(ones[nth]) && std::isnan(others[nth]))) continue;
    const double gap = std::abs(ones[nth] - others[nth]);
    largest = std::max(largest, std::isnan(gap) ? std::numeric_limits<double>::infinity() : gap);
  }
  return largest;
}

}  // namespace lockstep::explainer
