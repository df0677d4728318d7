#include "tests/fuzz/trace_input.h"

#include <algorithm>

#include "trace/storage/chunk_stream.h"
#include "trace/storage/compression.h"
#include "trace/storage/tables.h"

namespace lockstep::fuzz {
namespace {

using namespace trace;

constexpr std::string_view marker = "\n--\n";

void append(Bytes& to, ByteView more) {
  to.insert(to.end(), more.begin(), more.end());
}

class Framer {
 public:
  explicit Framer(const std::filesystem::path& path) : file_(File::create(path)) {
    file_.append(make_preamble());
  }

  /// Returns its offset.
  uint64_t add(ChunkKind kind, ByteView payload) {
    const uint64_t offset = file_.size();
    Bytes chunk(chunk_header_size);
    store(&chunk[0], kind);
    store(&chunk[4], static_cast<uint32_t>(payload.size()));
    store(&chunk[8], hash64(payload));
    store(&chunk[16], hash64(ByteView(chunk).first(16), offset));
    append(chunk, payload);
    file_.append(chunk);
    return offset;
  }

  void add_decoded(ChunkKind kind, ByteView body) {
    if (kind == ChunkKind::index) return add_index(body);
    Bytes payload;
    if (kind == ChunkKind::checkpoint && body.size() >= sizeof(Position)) {
      append(payload, body.first(sizeof(Position)));
      store(&payload[offsetof(Position, digest)], digest_);
      body = body.subspan(sizeof(Position));
    }
    append(payload, kind == ChunkKind::page ? body : ByteView(compress_table(body)));
    if (kind == ChunkKind::events) digest_ = extend_digest(digest_, hash64(payload));
    add(kind, payload);
  }

 private:
  void add_index(ByteView mask) {
    const File written = File::open(file_.path());
    Index index = scan_chunks(written).index;
    // A scan takes a file with no index for one that was cut off.
    for (ChunkStream chunks(written); const auto chunk = chunks.next();) {
      if (chunk->kind == ChunkKind::ending) index.ending = decode_ending(decompress_table(chunk->payload));
    }
    Bytes table = encode(index);
    for (size_t at = 0; at < std::min(table.size(), mask.size()); ++at) table[at] ^= mask[at];
    Bytes tail(sizeof(uint64_t));
    store(tail.data(), add(ChunkKind::index, compress_table(table)));
    add(ChunkKind::tail, tail);
  }

  File file_;
  uint64_t digest_ = 0;
};

}  // namespace

Bytes unframe_trace(const std::filesystem::path& trace, StoredPages* pages) {
  Bytes input;
  const File file = File::open(trace);
  for (ChunkStream chunks(file); const auto chunk = chunks.next();) {
    const auto [kind, offset, checksum, payload] = *chunk;
    if (kind == ChunkKind::tail) break;
    if (kind == ChunkKind::page && pages != nullptr) {
      pages->emplace(stored_page_hash(payload), Bytes(payload.begin(), payload.end()));
      continue;
    }
    append(input, as_bytes(marker));
    append(input, {reinterpret_cast<const uint8_t*>(&kind), sizeof kind});
    const size_t plain = kind == ChunkKind::page         ? payload.size()
                         : kind == ChunkKind::checkpoint ? sizeof(Position)
                                                         : 0;
    append(input, payload.first(plain));
    if (kind == ChunkKind::page) continue;
    const Bytes table = decompress_table(payload.subspan(plain));
    append(input, kind == ChunkKind::index ? Bytes(table.size()) : table);
  }
  return input;
}

void frame_trace(ByteView input, const StoredPages& pages, const std::filesystem::path& trace) {
  std::filesystem::remove(trace);
  Framer framer(trace);
  const std::string_view text = as_text(input);
  for (size_t at = text.find(marker), end = 0; at < text.size(); at = end) {
    end = std::min(text.find(marker, at + marker.size()), text.size());
    const ByteView chunk = input.subspan(at, end - at).subspan(marker.size());
    if (chunk.size() < sizeof(ChunkKind)) continue;
    const auto kind = load<ChunkKind>(chunk.data());
    framer.add_decoded(kind, chunk.subspan(sizeof kind));
    if (kind != ChunkKind::header || at != text.find(marker)) continue;
    for (const auto& [hash, payload] : pages) {
      if (text.find(as_text(ByteView(payload).first(sizeof hash))) != std::string_view::npos)
        framer.add(ChunkKind::page, payload);
    }
  }
}

}  // namespace lockstep::fuzz
