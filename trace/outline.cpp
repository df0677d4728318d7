#include "trace/outline.h"

#include <algorithm>
#include <utility>

#include "trace/storage/compression.h"
#include "trace/storage/tables.h"

namespace lockstep::trace {
namespace {

constexpr size_t events_per_part = 4096;

// A long trace's chunks are taken over as they are where that adds little, since decoding them takes long.
constexpr uint64_t most_steps_decoded = 100'000;
constexpr uint64_t most_copied_bytes_per_step = 128;

/// A step keeps one change for each resource that it changed.
Event without_contents(Event event) {
  if (auto* loaded = std::get_if<Module>(&event)) loaded->image = {};
  if (auto* step = std::get_if<Step>(&event)) {
    for (PageChange& change : step->changes) change = {.resource = change.resource};
    step->changes.erase(std::unique(step->changes.begin(), step->changes.end()), step->changes.end());
    step->unwritten.clear();
    if (auto* copy = std::get_if<Copy>(&step->operation)) std::ranges::fill(copy->host_data.pages, Hash());
  }
  return event;
}

}  // namespace

Bytes make_outline(const Reader& reader, uint64_t most_copied_bytes) {
  if (!reader.header().outline.empty()) return reader.header().outline;
  Bytes outline;
  std::vector<Event> events;
  const auto add_part = [&](ByteView part) {
    outline.resize(outline.size() + sizeof(uint64_t));
    store(&outline[outline.size() - sizeof(uint64_t)], uint64_t{part.size()});
    outline.insert(outline.end(), part.begin(), part.end());
  };
  const auto add_events = [&] { add_part(compress_table(encode(std::exchange(events, {})))); };
  const std::vector<EventChunk>& chunks = reader.index().event_chunks;
  const uint64_t all_steps = reader.totals().steps;
  if (all_steps > most_steps_decoded)
    outline.reserve(std::min<uint64_t>(reader.file().size(), most_copied_bytes));
  for (size_t at = 0; at < chunks.size(); ++at) {
    const uint64_t steps =
        (at + 1 < chunks.size() ? chunks[at + 1].steps_before : all_steps) - chunks[at].steps_before;
    if (all_steps > most_steps_decoded && outline.size() < most_copied_bytes) {
      const Bytes stored = read_payload(reader.file(), chunks[at].offset, ChunkKind::events);
      if (stored.size() / most_copied_bytes_per_step < steps) {
        if (!events.empty()) add_events();
        add_part(stored);
        continue;
      }
    }
    for (const Event& event : reader.read_events(chunks[at])) {
      if (!std::holds_alternative<Contents>(event)) events.push_back(without_contents(event));
      if (events.size() == events_per_part) add_events();
    }
  }
  add_events();
  return outline;
}

void for_each_outlined_event(const Reader& reader, const std::function<bool(const Event&)>& visit) {
  ByteView rest = reader.header().outline;
  if (rest.empty()) return reader.for_each_event(visit);
  try {
    while (!rest.empty()) {
      if (rest.size() < sizeof(uint64_t) || !fits(sizeof(uint64_t), load<uint64_t>(rest.data()), rest.size()))
        fail("a part is cut off");
      const ByteView part = rest.subspan(sizeof(uint64_t), load<uint64_t>(rest.data()));
      if (!decode_events(decompress_table(part), visit)) return;
      rest = rest.subspan(sizeof(uint64_t) + part.size());
    }
  } catch (const Error& error) {
    fail<Damaged>("{} is damaged in its outline: {}", reader.file().path().string(), error.what());
  }
}

}  // namespace lockstep::trace
