#pragma once

// A checkpoint stands for all the events before it, so that a step is reached without decoding them.

#include <vector>

#include "trace/census.h"
#include "trace/storage/index.h"

namespace lockstep::trace {

/// The default is the start of the trace.
struct Checkpoint {
  Position position;
  Census census;
  std::vector<uint64_t> steps_before;  ///< As in EventChunk, of each one that precedes it.
  /// They lead from nothing to the same state and masks, with no step among them.
  std::vector<Event> events;

  bool is_start() const { return position.event_chunks == 0; }
};

/// The position, then a compressed table.
Bytes to_payload(const Checkpoint& checkpoint);
Position position_in(ByteView payload);
/// Throws an Error unless the parts agree with each other and the events are valid.
Checkpoint checkpoint_in(ByteView payload);

/// Position::digest of one more chunk of events, whose payload has this checksum.
uint64_t extend_digest(uint64_t digest, uint64_t checksum);

}  // namespace lockstep::trace
