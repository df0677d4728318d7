#include "trace/index.h"

#include <algorithm>

#include "base/error.h"
#include "trace/chunk.h"
#include "trace/compression.h"
#include "trace/tables.h"

namespace lockstep::trace {
namespace {

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

void add_to_index(const Chunk& chunk, uint64_t offset, EventCounter& counter, Index& index) {
  Totals totals = index.totals;  // A chunk counts whole or not at all.
  switch (chunk.kind) {
    case ChunkKind::device: index.device = decode_device(decompress_table(chunk.payload)); break;
    case ChunkKind::ending: index.ending = decode_ending(decompress_table(chunk.payload)); break;
    case ChunkKind::page:
      index.pages.push_back({stored_page_hash(chunk.payload), offset});
      ++totals.pages;
      break;
    case ChunkKind::events:
      decode_events(decompress_table(chunk.payload), [&](const Event& event) {
        counter.count(event, totals);
        return true;
      });
      index.event_chunks.push_back({offset, index.totals.steps});
      break;
    case ChunkKind::calls:
      decode_calls(decompress_table(chunk.payload), [&](const Call&) { ++totals.calls; });
      index.call_chunks.push_back(offset);
      break;
    default: break;
  }
  index.totals = std::move(totals);
}

}  // namespace

void EventCounter::count(const Event& event, Totals& totals) {
  if (std::holds_alternative<Resource>(event)) ++totals.resources;
  if (std::holds_alternative<Module>(event)) ++totals.modules;
  if (std::holds_alternative<Kernel>(event)) ++totals.kernels;
  if (const auto* spot = std::get_if<BlindSpot>(&event)) add_once(totals.unmodelled, spot->call);
  const auto* step = std::get_if<Step>(&event);
  if (step == nullptr) return;
  ++totals.steps;
  if (std::exchange(last_frame_, step->frame) != step->frame) ++totals.frames;
  if (std::holds_alternative<Launch>(step->operation)) ++totals.launches;
  if (const auto* call = std::get_if<UnmodelledCall>(&step->operation))
    add_once(totals.unmodelled, call->name);
}

std::optional<Index> read_index(const File& file) {
  if (file.size() < preamble_size + tail_size) return std::nullopt;
  try {
    const Bytes tail = read_payload(file, file.size() - tail_size, ChunkKind::tail);
    if (tail.size() != sizeof(uint64_t)) return std::nullopt;
    return decode_index(decompress_table(read_payload(file, load<uint64_t>(tail.data()), ChunkKind::index)));
  } catch (const Error&) {
    return std::nullopt;  // A scan says what is wrong.
  }
}

Scan scan_chunks(const File& file) {
  Scan scan;
  EventCounter counter;
  uint64_t offset = preamble_size;
  try {
    for (bool ended = false; !ended;) {
      const std::optional<Chunk> chunk = read_chunk(file, offset);
      if (!chunk) {
        scan.cut_off = true;
        break;
      }
      add_to_index(*chunk, offset, counter, scan.index);
      offset += chunk_header_size + chunk->payload.size();
      ended = chunk->kind == ChunkKind::tail;
    }
    if (!scan.cut_off && offset != file.size()) fail("bytes follow the end of the trace");
  } catch (const Error& error) {
    scan.damage = describe_damage(file, offset, error);
  }
  if (scan.cut_off || !scan.damage.empty()) {
    scan.index.ending.complete = false;
    scan.index.ending.reason =
        fmt::format("the file is {} at byte {}", scan.cut_off ? "cut off" : "damaged", offset);
  }
  return scan;
}

}  // namespace lockstep::trace
