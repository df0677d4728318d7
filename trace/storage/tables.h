#pragma once

// To and from the FlatBuffers tables of schemas/trace.fbs. Decoding throws on a malformed table.

#include <functional>
#include <span>

#include "trace/checkpoint.h"
#include "trace/storage/index.h"

namespace lockstep::trace {

Bytes encode(const Header& header);
Bytes encode(const Device& device);
Bytes encode(const Ending& ending);
Bytes encode(const Index& index);
/// Leaves out the checkpoint's position, which is stored uncompressed ahead of the table.
Bytes encode(const Checkpoint& checkpoint);
Bytes encode(std::span<const Event> events);
Bytes encode(std::span<const Call> calls);

Header decode_header(ByteView table);
Device decode_device(ByteView table);
Ending decode_ending(ByteView table);
Index decode_index(ByteView table);
Checkpoint decode_checkpoint(ByteView table);
/// Stops, and returns false, when `visit` returns false.
bool decode_events(ByteView table, const std::function<bool(const Event&)>& visit);
void decode_calls(ByteView table, const std::function<void(const Call&)>& visit);

}  // namespace lockstep::trace
