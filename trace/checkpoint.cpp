#include "trace/checkpoint.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "trace/state.h"
#include "trace/storage/compression.h"
#include "trace/storage/tables.h"

namespace lockstep::trace {

Bytes to_payload(const Checkpoint& checkpoint) {
  const Bytes table = compress_table(encode(checkpoint));
  Bytes payload(sizeof(Position) + table.size());
  store(payload.data(), checkpoint.position);
  std::ranges::copy(table, &payload[sizeof(Position)]);
  return payload;
}

Position position_in(ByteView payload) {
  if (payload.size() < sizeof(Position)) fail("a checkpoint is too short");
  return load<Position>(payload.data());
}

Checkpoint checkpoint_in(ByteView payload) {
  const Position position = position_in(payload);
  Checkpoint checkpoint = decode_checkpoint(decompress_table(payload.subspan(sizeof(Position))));
  checkpoint.position = position;
  const Census& census = checkpoint.census;
  const auto lacks_module = [&](const KernelCount& row) { return row.load > census.modules.size(); };
  // It follows a step, so a replay of the whole trace never starts at one.
  if (checkpoint.is_start() || position.last_step == 0 || position.highest_frame == 0 ||
      position.event_chunks != checkpoint.steps_before.size() || position.steps != census.totals.steps ||
      position.last_step != census.steps.last || position.highest_frame != census.frames.last ||
      census.totals.modules != census.modules.size() || census.totals.kernels != census.kernels.size() ||
      std::ranges::any_of(census.kernels, lacks_module)) {
    fail("a checkpoint contradicts itself");
  }
  State state;
  for (const Event& event : checkpoint.events) {
    if (std::holds_alternative<Step>(event)) fail("a checkpoint holds a step");
    state.apply(event);
  }
  return checkpoint;
}

uint64_t extend_digest(uint64_t digest, uint64_t checksum) {
  std::array<uint8_t, sizeof checksum> bytes{};
  store(bytes.data(), checksum);
  return hash64(bytes, digest);
}

}  // namespace lockstep::trace
