#include "trace/reader.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "base/memory_limit.h"
#include "base/thread_pool.h"
#include "trace/storage/chunk_stream.h"
#include "trace/storage/compression.h"
#include "trace/storage/page_finder.h"
#include "trace/storage/tables.h"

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

struct Reader::Cache {
  PageFinder pages;
  std::atomic<uint64_t> chunks_decoded = 0;
  std::atomic<uint64_t> pages_decompressed = 0;
  std::mutex mutex;
  std::vector<uint64_t> digests{0};  ///< By the number of chunks.
  bool met_damage = false;           ///< In the next chunk.
};

Reader::Reader(const std::filesystem::path& path, Trust trust)
    : file_(File::open(path)), version_(read_preamble(file_)), cache_(std::make_unique<Cache>()) {
  if (!at_chunk(file_, preamble_size, [&] { return read_chunk(file_, preamble_size); })) {
    fail<CutOff>("{} is cut off inside its header", path.string());
  }
  header_ = decode_header(read_table(file_, preamble_size, ChunkKind::header));
  if (std::optional<Index> index = trust == Trust::index ? read_index(file_) : std::nullopt) {
    index_ = std::move(*index);
  } else {
    Scan scan = trust == Trust::index ? skim_chunks(file_) : scan_chunks(file_);
    index_ = std::move(scan.index);
    damage_ = std::move(scan.damage);
  }
  cache_->pages = PageFinder(index_.pages);
}

Reader::Reader(File file, Index index)
    : file_(std::move(file)),
      version_(read_preamble(file_)),
      header_(decode_header(read_table(file_, preamble_size, ChunkKind::header))),
      index_(std::move(index)),
      cache_(std::make_unique<Cache>()) {
  cache_->pages = PageFinder(index_.pages);
}

Reader::Reader(Reader&&) noexcept = default;
Reader::~Reader() = default;

Bytes Reader::read_counted(uint64_t offset, ChunkKind kind) const {
  ++cache_->chunks_decoded;
  return read_table(file_, offset, kind);
}

uint64_t Reader::chunks_decoded() const {
  return cache_->chunks_decoded;
}

uint64_t Reader::pages_decompressed() const {
  return cache_->pages_decompressed;
}

void Reader::for_each_event(const std::function<bool(const Event&)>& visit, size_t first_chunk) const {
  for (size_t at = first_chunk; at < index_.event_chunks.size(); ++at) {
    if (!decode_events(read_counted(index_.event_chunks[at].offset, ChunkKind::events), visit)) return;
  }
}

std::vector<Event> Reader::read_events(const EventChunk& chunk) const {
  std::vector<Event> events;
  decode_events(read_counted(chunk.offset, ChunkKind::events), [&](const Event& event) {
    events.push_back(event);
    return true;
  });
  return events;
}

void Reader::for_each_call(const std::function<void(const Call&)>& visit) const {
  for (const uint64_t offset : index_.call_chunks) for_each_call_in(offset, visit);
}

void Reader::for_each_call_in(uint64_t chunk, const std::function<void(const Call&)>& visit) const {
  decode_calls(read_counted(chunk, ChunkKind::calls), visit);
}

std::optional<uint64_t> Reader::digest_of_events(uint64_t chunks) const {
  if (chunks > index_.event_chunks.size()) return std::nullopt;
  const std::lock_guard lock(cache_->mutex);
  std::vector<uint64_t>& digests = cache_->digests;
  while (digests.size() <= chunks && !cache_->met_damage) {
    try {
      const Bytes payload =
          read_payload(file_, index_.event_chunks[digests.size() - 1].offset, ChunkKind::events);
      digests.push_back(extend_digest(digests.back(), hash64(payload)));
    } catch (const Error&) {
      cache_->met_damage = true;  // Whoever reads the chunk is told.
    }
  }
  return chunks < digests.size() ? std::optional(digests[chunks]) : std::nullopt;
}

void Reader::verify_checksums() const {
  // Parts start where the index says that chunks do, and each must end where the next starts.
  constexpr uint64_t part_size = 16 << 20;
  std::vector<uint64_t> starts{preamble_size};
  const uint64_t size = file_.size();
  for (const PageEntry& page : index_.pages) {
    if (page.offset < size && page.offset > starts.back() + part_size) starts.push_back(page.offset);
  }
  starts.push_back(UINT64_MAX);
  const auto verify_part = [&](size_t part) {
    ChunkStream chunks(file_, starts[part]);
    const uint64_t end = starts[part + 1];
    while (chunks.offset() < end && at_chunk(file_, chunks.offset(), [&] { return chunks.next(); })) continue;
    if (end != UINT64_MAX && chunks.offset() != end)
      throw Damaged(describe_damage(file_, end, Error("no chunk starts where the index says")));
  };
  if (starts.size() == 2) return verify_part(0);
  ThreadPool().for_each(starts.size() - 1, verify_part);
}

bool Reader::has_page(const Hash& hash) const {
  return hash == zero_page() || cache_->pages.find(hash) != nullptr;
}

uint64_t Reader::page_offset(const Hash& hash) const {
  const PageEntry* found = cache_->pages.find(hash);
  if (found == nullptr) fail<Damaged>("{} lacks the page {}", file_.path().string(), to_string(hash));
  return found->offset;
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
  ++cache_->pages_decompressed;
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
