#include "trace/storage/index.h"

#include <utility>

#include "base/error.h"
#include "trace/checkpoint.h"
#include "trace/storage/chunk_stream.h"
#include "trace/storage/compression.h"
#include "trace/storage/tables.h"

namespace lockstep::trace {
namespace {

/// Rebuilds an index. In a hurry it puts off counting events and calls, and then counts only those that the
/// last checkpoint has not.
class Scanner {
 public:
  Scanner(const File& file, bool hurry) : file_(file), hurry_(hurry) {}

  Scan run() {
    Scan scan;
    ChunkStream chunks(file_);
    uint64_t offset = chunks.offset();
    try {
      for (bool ended = false; !ended; offset = chunks.offset()) {
        const std::optional<ChunkStream::View> chunk = chunks.next();
        scan.cut_off = !chunk;
        if (!chunk) break;
        take(*chunk);
        ended = chunk->kind == ChunkKind::tail;
      }
      if (!scan.cut_off && offset != file_.size()) fail("bytes follow the end of the trace");
    } catch (const Error& error) {
      scan.damage = describe_damage(file_, offset, error);
    }
    if (hurry_) catch_up();
    scan.index = std::move(index_);
    scan.index.totals.pages = scan.index.pages.size();
    if (scan.cut_off || !scan.damage.empty()) {
      scan.index.ending.complete = false;
      scan.index.ending.reason =
          fmt::format("the file is {} at byte {}", scan.cut_off ? "cut off" : "damaged", offset);
    }
    return scan;
  }

 private:
  void take(const ChunkStream::View& chunk) {
    switch (chunk.kind) {
      case ChunkKind::device: index_.device = decode_device(decompress_table(chunk.payload)); break;
      case ChunkKind::ending: index_.ending = decode_ending(decompress_table(chunk.payload)); break;
      case ChunkKind::page: index_.pages.push_back({stored_page_hash(chunk.payload), chunk.offset}); break;
      case ChunkKind::events:
        index_.event_chunks.push_back({chunk.offset, hurry_ ? 0 : count_events(chunk.payload)});
        digest_ = extend_digest(digest_, chunk.checksum);
        break;
      case ChunkKind::calls:
        if (!hurry_) count_calls(chunk.payload);
        index_.call_chunks.push_back(chunk.offset);
        break;
      case ChunkKind::checkpoint: take_checkpoint({chunk.offset, position_in(chunk.payload)}); break;
      default: break;
    }
  }

  void take_checkpoint(const CheckpointEntry& entry) {
    const Position& position = entry.position;
    if (position.event_chunks != index_.event_chunks.size() || position.digest != digest_ ||
        position.call_chunks != index_.call_chunks.size() ||
        (!hurry_ && position.calls != index_.totals.calls)) {
      fail("a checkpoint was not made from the chunks before it");
    }
    index_.checkpoints.push_back(entry);
  }

  /// Returns how many steps precede the chunk, which counts whole or not at all.
  uint64_t count_events(ByteView payload) {
    Totals totals = index_.totals;
    decode_events(decompress_table(payload), [&](const Event& event) {
      count_event(event, totals, frame_);
      return true;
    });
    return std::exchange(index_.totals, std::move(totals)).steps;
  }

  void count_calls(ByteView payload) {
    uint64_t calls = 0;
    decode_calls(decompress_table(payload), [&](const Call&) { ++calls; });
    index_.totals.calls += calls;
  }

  void catch_up() {
    Checkpoint last;
    if (!index_.checkpoints.empty())
      last = checkpoint_in(read_payload(file_, index_.checkpoints.back().offset, ChunkKind::checkpoint));
    index_.totals = last.census.totals;
    index_.totals.calls = last.position.calls;
    frame_ = last.census.frame;
    for (size_t at = 0; at < index_.event_chunks.size(); ++at) {
      auto& [offset, steps_before] = index_.event_chunks[at];
      steps_before = at < last.steps_before.size()
                         ? last.steps_before[at]
                         : count_events(read_payload(file_, offset, ChunkKind::events));
    }
    for (size_t at = last.position.call_chunks; at < index_.call_chunks.size(); ++at)
      count_calls(read_payload(file_, index_.call_chunks[at], ChunkKind::calls));
  }

  const File& file_;
  bool hurry_;
  Index index_;
  uint64_t frame_ = 0;
  uint64_t digest_ = 0;
};

}  // namespace

std::optional<Index> read_index(const File& file) {
  if (file.size() < preamble_size + tail_size) return std::nullopt;
  try {
    const Bytes tail = read_payload(file, file.size() - tail_size, ChunkKind::tail);
    if (tail.size() != sizeof(uint64_t)) return std::nullopt;
    const Bytes table = decompress_table(read_payload(file, load<uint64_t>(tail.data()), ChunkKind::index));
    return decode_index(table);
  } catch (const Error&) {
    return std::nullopt;  // A scan says what is wrong.
  }
}

Scan scan_chunks(const File& file) {
  return Scanner(file, false).run();
}

Scan skim_chunks(const File& file) {
  try {
    return Scanner(file, true).run();
  } catch (const Error&) {
    return scan_chunks(file);  // Which finds where a table is malformed.
  }
}

}  // namespace lockstep::trace
