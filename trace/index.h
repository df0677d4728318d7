#pragma once

#include <vector>

#include "trace/event.h"
#include "trace/metadata.h"

namespace lockstep::trace {

struct EventChunk {
  uint64_t offset = 0;
  uint64_t steps_before = 0;  ///< How many recorded steps precede it.
};

struct PageEntry {
  Hash hash;
  uint64_t offset = 0;
};

/// Where things are in the file, and what they add up to. All of it can be rebuilt from the chunks.
struct Index {
  Device device;
  Ending ending;
  Totals totals;
  std::vector<EventChunk> event_chunks;
  std::vector<uint64_t> call_chunks;
  std::vector<PageEntry> pages;
};

/// Adds up events, for the writer and for a reader that rebuilds the index.
class EventCounter {
 public:
  void count(const Event& event, Totals& totals);

 private:
  uint64_t last_frame_ = 0;
};

}  // namespace lockstep::trace
