#pragma once

// What some threads of a launch did, instruction by instruction, and what each value was made from.

#include <algorithm>

#include "engine/common/observer.h"
#include "tools/explain/listing.h"
#include "tools/explain/result.h"

namespace lockstep::explainer {

constexpr uint32_t warp_size = 32;

/// Threads of a launch, numbered as engine::Observer does.
struct Threads {
  uint64_t first = 0;
  uint64_t count = 0;

  uint64_t end() const { return first + count; }
  bool contains(uint64_t thread) const { return thread - first < count; }
  friend bool operator==(const Threads&, const Threads&) = default;
};

/// One of the launches that a step makes. Only a port makes several.
struct Phase {
  std::string kernel;
  trace::Dim3 grid;
  trace::Dim3 block;

  uint64_t threads() const { return grid.count() * block.count(); }
  uint64_t block_of(uint64_t thread) const { return thread / block.count(); }
  Threads block_around(uint64_t thread) const { return {round_down(thread, block.count()), block.count()}; }
  Threads warp_around(uint64_t thread) const;
};

/// An index in Log::events. What an event was made from comes before it.
using EventId = uint32_t;
constexpr EventId no_event = UINT32_MAX;

/// One thread at one statement.
struct Event {
  uint64_t thread = 0;
  uint32_t statement = 0;
  EventId previous = no_event;  ///< In its thread.
  uint32_t barriers = 0;        ///< How many its thread had passed.
  bool ran = true;              ///< Its guard held.
  // The lanes of a warp that were at the statement together have adjacent events.
  uint8_t rank = 0;
  uint8_t lanes = 1;
  uint8_t from = 0;  ///< The rank whose value a shuffle took.
  // Where its parts start in the Log.
  uint32_t slots = 0;
  uint32_t accesses = 0;
  uint32_t links = 0;
};

/// The contents of a Use, and the event that had last written that register.
struct Slot {
  uint64_t bits = 0;
  EventId source = no_event;
};

struct Access {
  using Space = engine::Observer::Space;

  Space space = Space::global;
  bool reads = false;
  bool writes = false;
  uint32_t size = 0;
  uint64_t owner = 0;  ///< The resource, or for shared memory the block, and for local memory the thread.
  uint64_t offset = 0;
  uint64_t digest = 0;  ///< Of the bytes after the instruction. It is 0 if they are.

  bool holds(const Place& place) const {
    return space == Space::global && owner == place.resource && place.byte - offset < size;
  }
  bool is_at(const Access& other) const {
    return space == other.space && owner == other.owner && offset == other.offset && size == other.size;
  }
};

struct Log {
  const Listing* listing = nullptr;
  Phase phase;
  std::vector<Event> events;
  std::vector<Slot> slots;
  std::vector<Access> accesses;
  std::vector<EventId> links;

  const Statement& statement(EventId id) const { return listing->statements()[events[id].statement]; }
  std::span<const Slot> inputs(EventId id) const {
    return std::span(slots).subspan(events[id].slots, statement(id).inputs.size());
  }
  std::span<const Slot> results(EventId id) const {
    return std::span(slots).subspan(events[id].slots + statement(id).inputs.size(),
                                    statement(id).results.size());
  }
  std::span<const Access> accesses_of(EventId id) const { return part(accesses, &Event::accesses, id); }
  /// The events that it depends on through memory, a call's parameters or the carry flag.
  std::span<const EventId> links_of(EventId id) const { return part(links, &Event::links, id); }

  /// Calls `visit(peer)` for each event whose inputs and links count for this one: itself, or all its lanes.
  template <class Visit>
  void for_each_peer(EventId id, Visit visit) const {
    const Event& event = events[id];
    if (!statement(id).is_warp_wide || statement(id).is("shfl") || !event.ran) return visit(id);
    for (EventId peer = id - event.rank; peer < id - event.rank + event.lanes; ++peer) visit(peer);
  }

  /// Calls `visit(peer, nth)` for each input that the event's effect depends on. Of an event that did not
  /// run, that is the guard.
  template <class Visit>
  void for_each_input(EventId id, Visit visit) const {
    const Event& event = events[id];
    const Statement& code = statement(id);
    const size_t count = event.ran ? code.inputs.size() : 1;
    for_each_peer(id, [&](EventId peer) {
      for (size_t nth = 0; nth < count; ++nth) {
        const bool is_shuffled = code.is_warp_wide && code.is("shfl") && code.inputs[nth].operand == 1;
        visit(is_shuffled ? id - event.rank + event.from : peer, nth);
      }
    });
  }

  /// Calls `visit(source)` for each event that this one was made from. With `data_alone`, what only chose an
  /// address or satisfied a guard is left out.
  template <class Visit>
  void for_each_source(EventId id, bool data_alone, Visit visit) const {
    const auto add = [&](EventId source) {
      if (source != no_event) visit(source);
    };
    for_each_input(id, [&](EventId peer, size_t nth) {
      if (!data_alone || statement(id).inputs[nth].role == Use::Role::value) add(inputs(peer)[nth].source);
    });
    for_each_peer(id, [&](EventId peer) { std::ranges::for_each(links_of(peer), add); });
    if (events[id].ran) return;
    for (const Slot& kept : results(id)) add(kept.source);
  }

  /// The last event that wrote the place's byte.
  EventId writer_of(const Place& place) const;
  /// The input of a store that holds the place's byte. Nothing if it stores a constant, or is not plain.
  std::optional<size_t> stored_input(EventId store, const Place& place) const;
  EventId last_of(uint64_t thread) const;
  /// The nearest event before `id` in its thread for which `test` holds.
  EventId find_before(EventId id, const std::function<bool(EventId)>& test) const;

  Site site_of(EventId id) const { return site_of(events[id].statement, events[id].thread); }
  Site site_of(uint32_t statement, uint64_t thread) const;
  std::vector<Value> input_values(EventId id) const;
  Execution execution_of(EventId id) const;

 private:
  template <class Item>
  std::span<const Item> part(const std::vector<Item>& all, uint32_t Event::*start, EventId id) const {
    const size_t end = id + 1 < events.size() ? events[id + 1].*start : all.size();
    return std::span(all).subspan(events[id].*start, end - events[id].*start);
  }
};

/// The events whose values went into what `writer` stored at the place, the nearest first, and itself before
/// all. It ends at loads of what the launch has not written.
std::vector<EventId> data_slice(const Log& log, EventId writer, const Place& place);
/// By event: whether it can have had any bearing on `ends`, through addresses and branches too.
std::vector<bool> full_slice(const Log& log, const std::vector<EventId>& ends);

Value value_of(const Use& use, uint64_t bits);
/// One or more numbers; a NaN for each that is one.
std::vector<double> numbers_in(const Value& value);
/// The largest difference of two numbers. It is 0 only for equal bits, and infinite if one alone is finite.
double distance(const Value& one, const Value& other);

}  // namespace lockstep::explainer
