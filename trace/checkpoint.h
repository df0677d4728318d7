#pragma once

// A checkpoint stands for all the events before it, so that a step is reached without decoding them.

#include <vector>

#include "trace/census.h"
#include "trace/storage/index.h"

namespace lockstep::trace {

/// A default-constructed one is the start of the trace.
struct Checkpoint {
  Position position;
  Census census;
  std::vector<uint64_t> steps_before;  ///< EventChunk::steps_before of each earlier chunk of events.
  /// Applied to an empty State, these give the state at `position`, with its masks of unwritten bytes. None
  /// is a step.
  std::vector<Event> events;

  bool is_start() const { return position.event_chunks == 0; }
};

/// The payload of a checkpoint's chunk: the position, then the rest as a compressed table.
Bytes to_payload(const Checkpoint& checkpoint);
Position position_in(ByteView payload);
/// Throws an Error unless the parts agree with each other and the events are valid.
Checkpoint checkpoint_in(ByteView payload);

/// Updates a Position::digest with the checksum of the next chunk of events.
uint64_t extend_digest(uint64_t digest, uint64_t checksum);

}  // namespace lockstep::trace
