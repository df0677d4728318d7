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

/// Where things are in the file, and what they add up to. All of it can be rebuilt from the chunks.
struct Index {
  Device device;
  Ending ending;
  Totals totals;
  std::vector<EventChunk> event_chunks;
  std::vector<uint64_t> call_chunks;
  std::vector<PageEntry> pages;

  friend bool operator==(const Index&, const Index&) = default;
};

/// Adds up events, for the writer and for a reader that rebuilds the index.
class EventCounter {
 public:
  void count(const Event& event, Totals& totals);

 private:
  uint64_t last_frame_ = 0;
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

}  // namespace lockstep::trace
