#include "trace/reader.h"

#include <algorithm>
#include <array>

#include "base/memory_limit.h"
#include "trace/compression.h"
#include "trace/tables.h"

namespace lockstep::trace {
namespace {

/// Runs `read`, adding the file and the place to whatever it finds wrong.
template <class Read>
auto at_chunk(const File& file, uint64_t offset, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Damaged(describe_damage(file, offset, error));
  }
}

Bytes read_table(const File& file, uint64_t offset, ChunkKind kind) {
  return at_chunk(file, offset, [&] { return decompress_table(read_payload(file, offset, kind)); });
}

}  // namespace

Reader::Reader(const std::filesystem::path& path) : file_(File::open(path)), version_(read_preamble(file_)) {
  if (!at_chunk(file_, preamble_size, [&] { return read_chunk(file_, preamble_size); })) {
    fail<CutOff>("{} is cut off inside its header", path.string());
  }
  header_ = decode_header(read_table(file_, preamble_size, ChunkKind::header));
  if (std::optional<Index> index = read_index(file_)) {
    index_ = std::move(*index);
  } else {
    Scan scan = scan_chunks(file_);
    index_ = std::move(scan.index);
    damage_ = std::move(scan.damage);
  }
  page_offsets_.reserve(index_.pages.size());
  for (const PageEntry& page : index_.pages) page_offsets_.emplace(page.hash, page.offset);
}

void Reader::for_each_event(const std::function<bool(const Event&)>& visit) const {
  for (const EventChunk& chunk : index_.event_chunks) {
    if (!decode_events(read_table(file_, chunk.offset, ChunkKind::events), visit)) return;
  }
}

std::vector<Event> Reader::read_events(const EventChunk& chunk) const {
  std::vector<Event> events;
  decode_events(read_table(file_, chunk.offset, ChunkKind::events), [&](const Event& event) {
    events.push_back(event);
    return true;
  });
  return events;
}

void Reader::for_each_call(const std::function<void(const Call&)>& visit) const {
  for (const uint64_t offset : index_.call_chunks)
    decode_calls(read_table(file_, offset, ChunkKind::calls), visit);
}

void Reader::verify_checksums() const {
  uint64_t offset = preamble_size;
  while (const auto chunk = at_chunk(file_, offset, [&] { return read_chunk(file_, offset); })) {
    offset += chunk_header_size + chunk->payload.size();
  }
}

bool Reader::has_page(const Hash& hash) const {
  return hash == zero_page() || page_offsets_.contains(hash);
}

uint64_t Reader::page_offset(const Hash& hash) const {
  const auto found = page_offsets_.find(hash);
  if (found == page_offsets_.end())
    fail<Damaged>("{} lacks the page {}", file_.path().string(), to_string(hash));
  return found->second;
}

Bytes Reader::stored_page(const Hash& hash) const {
  const uint64_t offset = page_offset(hash);
  return at_chunk(file_, offset, [&] {
    Bytes payload = read_payload(file_, offset, ChunkKind::page);
    if (stored_page_hash(payload) != hash) fail("a page is not where the index says");
    return payload;
  });
}

void Reader::read_page(const Hash& hash, MutableByteView into) const {
  if (hash == zero_page()) {
    std::ranges::fill(into, 0);
    return;
  }
  const uint64_t offset = page_offset(hash);
  std::array<uint8_t, page_size> whole;
  const MutableByteView page = into.size() == page_size ? into : MutableByteView(whole);
  at_chunk(file_, offset, [&] {
    decompress_page(read_payload(file_, offset, ChunkKind::page), page);
    if (hash_page(page) != hash) fail("a page is not what its hash says");
  });
  if (page.data() != into.data()) std::copy_n(page.begin(), std::min(into.size(), page_size), into.begin());
}

Bytes Reader::read_blob(const Blob& blob) const {
  if (blob.pages.size() != page_count(blob.size))
    fail<Damaged>("{} holds a malformed blob", file_.path().string());
  // The size is only a claim until its pages are found.
  for (const Hash& hash : blob.pages) {
    if (hash != zero_page()) page_offset(hash);
  }
  require_memory(blob.size, "a module or a copy of the trace");
  Bytes bytes(blob.size);
  MutableByteView rest = bytes;
  for (const Hash& hash : blob.pages) {
    const MutableByteView page = rest.first(std::min(rest.size(), page_size));
    read_page(hash, page);
    rest = rest.subspan(page.size());
  }
  return bytes;
}

}  // namespace lockstep::trace
