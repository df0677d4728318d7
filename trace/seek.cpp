#include "trace/seek.h"

namespace lockstep::trace {
namespace {

/// After that many have failed to load, walking is the surer way.
constexpr int most_tries = 2;

bool stands_where_it_says(const Reader& reader, const Position& position) {
  const std::vector<EventChunk>& chunks = reader.index().event_chunks;
  const bool is_last = position.event_chunks >= chunks.size();
  return position.steps == (is_last ? reader.totals().steps : chunks[position.event_chunks].steps_before) &&
         reader.digest_of_events(position.event_chunks) == position.digest;
}

}  // namespace

Checkpoint last_checkpoint(const Reader& reader,
                           const std::function<bool(const Position&)>& is_early_enough) {
  const std::vector<CheckpointEntry>& entries = reader.index().checkpoints;
  int tries = 0;
  for (auto entry = entries.rbegin(); entry != entries.rend() && tries < most_tries; ++entry) {
    if (!is_early_enough(entry->position) || !stands_where_it_says(reader, entry->position)) continue;
    ++tries;
    try {
      Checkpoint checkpoint =
          checkpoint_in(read_payload(reader.file(), entry->offset, ChunkKind::checkpoint));
      if (checkpoint.position == entry->position) return checkpoint;
    } catch (const Error&) {
      continue;  // The events say all that it did, and `check` reports it.
    }
  }
  return {};
}

Checkpoint last_checkpoint(const Reader& reader) {
  return last_checkpoint(reader, [](const Position&) { return true; });
}

Checkpoint checkpoint_before(const Reader& reader, uint64_t step) {
  return last_checkpoint(reader, [&](const Position& position) { return position.last_step < step; });
}

void for_each_event_after(const Reader& reader, const Checkpoint& checkpoint,
                          const std::function<bool(const Event&)>& visit) {
  if (checkpoint.is_start()) return reader.for_each_event(visit);
  const uint64_t last_step = checkpoint.position.last_step;
  // A State that the checkpoint's events have filled does not know the last step.
  const auto checked = [&](const Event& event) {
    if (const auto* step = std::get_if<Step>(&event); step != nullptr && step->number <= last_step) {
      fail<Damaged>("{} is damaged: step {}: it follows step {}", reader.file().path().string(), step->number,
                    last_step);
    }
    return visit(event);
  };
  reader.for_each_event(checked, checkpoint.position.event_chunks);
}

void for_each_event_from(const Reader& reader, const Checkpoint& checkpoint,
                         const std::function<bool(const Event&)>& visit) {
  for (const Event& event : checkpoint.events) {
    if (!visit(event)) return;
  }
  for_each_event_after(reader, checkpoint, visit);
}

Census take_census(const Reader& reader) {
  const Checkpoint last = last_checkpoint(reader);
  CensusTaker taker(last.census);
  for_each_event_after(reader, last, [&](const Event& event) {
    taker.take(event);
    return true;
  });
  return taker.census();
}

}  // namespace lockstep::trace
