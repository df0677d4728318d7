#pragma once

#include <vector>

#include "base/file.h"
#include "trace/event.h"
#include "trace/metadata.h"

namespace lockstep::trace {

struct EventChunk {
  uint64_t offset = 0;
  uint64_t steps_before = 0;  ///< How many recorded steps precede it.

  friend bool operator==(const EventChunk&, const EventChunk&) = default;
};

struct PageEntry {
  Hash hash;
  uint64_t offset = 0;

  friend bool operator==(const PageEntry&, const PageEntry&) = default;
};

/// A checkpoint's place in a trace, as counts of what precedes it.
struct Position {
  uint64_t event_chunks = 0;
  uint64_t call_chunks = 0;
  uint64_t calls = 0;
  uint64_t steps = 0;
  uint64_t last_step = 0;
  uint64_t highest_frame = 0;
  uint64_t digest = 0;  ///< A hash of the preceding chunks of events, which ties the checkpoint to them.

  friend bool operator==(const Position&, const Position&) = default;
};

struct CheckpointEntry {
  uint64_t offset = 0;
  Position position;

  friend bool operator==(const CheckpointEntry&, const CheckpointEntry&) = default;
};

/// Where things are in the file, and what they add up to. All of it can be rebuilt from the chunks.
struct Index {
  Device device;
  Ending ending;
  Totals totals;
  std::vector<EventChunk> event_chunks;
  std::vector<uint64_t> call_chunks;
  std::vector<PageEntry> pages;
  std::vector<CheckpointEntry> checkpoints;

  friend bool operator==(const Index&, const Index&) = default;
};

/// The index at the end of the file; nothing when it is missing or does not check.
std::optional<Index> read_index(const File& file);

struct Scan {
  Index index;  ///< Of the chunks before the cut or the damage; its ending is then not complete.
  bool cut_off = false;
  std::string damage;
};

/// Rebuilds the index by reading and checking every chunk.
Scan scan_chunks(const File& file);
/// A faster scan_chunks(): chunks before the last checkpoint are only checksummed, not decoded.
Scan skim_chunks(const File& file);

}  // namespace lockstep::trace
