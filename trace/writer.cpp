#include "trace/writer.h"

#include <algorithm>
#include <unordered_set>

#include "trace/chunk_pipeline.h"
#include "trace/compression.h"
#include "trace/tables.h"

namespace lockstep::trace {
namespace {

// Small enough that reaching one step decodes little else, large enough to compress well.
constexpr size_t calls_per_chunk = 8192;
constexpr size_t event_bytes_per_chunk = 512 * 1024;

size_t rough_size(const Event& event) {
  size_t size = 128;
  if (const auto* contents = std::get_if<Contents>(&event))
    size += (contents->pages.size() + contents->unwritten.size()) * sizeof(PageChange);
  if (const auto* step = std::get_if<Step>(&event)) {
    size += (step->changes.size() + step->unwritten.size()) * sizeof(PageChange);
    if (const auto* launch = std::get_if<Launch>(&step->operation)) size += launch->parameters.size();
    if (const auto* copy = std::get_if<Copy>(&step->operation))
      size += copy->host_data.pages.size() * sizeof(Hash);
  }
  return size;
}

}  // namespace

class Writer::Impl {
 public:
  explicit Impl(const std::filesystem::path& path) : pipeline(path) {}

  template <class Table>
  void submit_table(ChunkKind kind, Table table, ChunkPipeline::Placed&& placed = {}) {
    pipeline.submit(
        kind, [table = std::move(table)] { return compress_table(encode(table)); }, std::move(placed));
  }

  /// The oldest reader that judges the event rightly, though it skips the fields that it does not know.
  uint32_t reader_for(const Event& event) {
    bool needs_second = false;
    if (const auto* resource = std::get_if<Resource>(&event)) {
      needs_second = resource->allocation != 0 && !allocations.insert(resource->allocation).second;
    } else if (const auto* object = std::get_if<Object>(&event)) {
      needs_second = object->mipmapped || object->array_view;
    } else if (const auto* step = std::get_if<Step>(&event)) {
      const auto* launch = std::get_if<Launch>(&step->operation);
      needs_second = step->varies || (launch != nullptr && launch->limits != Limits());
    }
    return needs_second ? 2 : 1;
  }

  void submit_page(const Hash& hash, ChunkPipeline::Make make) {
    known_pages.insert(hash);
    ++index.totals.pages;
    pipeline.submit(ChunkKind::page, std::move(make), [this, hash](uint64_t offset) {
      index.pages.push_back({hash, offset});
    });
  }

  void flush_calls() {
    if (calls.empty()) return;
    submit_table(ChunkKind::calls, std::exchange(calls, {}),
                 [this](uint64_t offset) { index.call_chunks.push_back(offset); });
  }

  void flush_events() {
    if (events.empty()) return;
    event_bytes = 0;
    const uint64_t steps_before = std::exchange(steps_flushed, index.totals.steps);
    submit_table(ChunkKind::events, std::exchange(events, {}), [this, steps_before](uint64_t offset) {
      index.event_chunks.push_back({offset, steps_before});
    });
  }

  Index index;  ///< Its lists of offsets belong to the pipeline until that has drained.
  EventCounter counter;
  std::unordered_set<Hash> known_pages{zero_page()};
  std::unordered_set<uint32_t> allocations;
  std::vector<Call> calls;
  std::vector<Event> events;
  size_t event_bytes = 0;
  uint64_t steps_flushed = 0;
  ChunkPipeline pipeline;
};

Writer::Writer(const std::filesystem::path& path, const Header& header)
    : impl_(std::make_unique<Impl>(path)) {
  impl_->submit_table(ChunkKind::header, header);
  impl_->pipeline.drain();
}

Writer::~Writer() = default;

void Writer::set_device(const Device& device) {
  impl_->index.device = device;
  impl_->submit_table(ChunkKind::device, device);
}

void Writer::log(const Call& call) {
  ++impl_->index.totals.calls;
  impl_->calls.push_back(call);
  if (impl_->calls.size() >= calls_per_chunk) impl_->flush_calls();
}

void Writer::append(const Event& event) {
  impl_->pipeline.require_reader(impl_->reader_for(event));
  impl_->counter.count(event, impl_->index.totals);
  impl_->events.push_back(event);
  impl_->event_bytes += rough_size(event);
  if (impl_->event_bytes >= event_bytes_per_chunk) impl_->flush_events();
}

void Writer::put_page(const Hash& hash, ByteView bytes) {
  if (bytes.size() > page_size) fail("a page of {} bytes is too large", bytes.size());
  if (has_page(hash)) return;
  impl_->submit_page(hash, [hash, page = Bytes(bytes.begin(), bytes.end())]() mutable {
    page.resize(page_size);
    if (hash_page(page) != hash) fail("a page changed between being fingerprinted and being copied");
    return compress_page(hash, page);
  });
}

void Writer::put_stored_page(Bytes payload) {
  const Hash hash = stored_page_hash(payload);
  if (!has_page(hash))
    impl_->submit_page(hash, [payload = std::move(payload)]() mutable { return std::move(payload); });
}

bool Writer::has_page(const Hash& hash) const {
  return impl_->known_pages.contains(hash);
}

Blob Writer::put_blob(ByteView bytes) {
  Blob blob{bytes.size(), {}};
  for (uint64_t index = 0; index < page_count(bytes.size()); ++index) {
    const ByteView page = page_of(bytes, index);
    blob.pages.push_back(hash_page(page));
    put_page(blob.pages.back(), page);
  }
  return blob;
}

void Writer::flush() {
  impl_->flush_calls();
  impl_->flush_events();
}

void Writer::finish(const Ending& ending) {
  flush();
  impl_->index.ending = ending;
  impl_->submit_table(ChunkKind::ending, ending);
  impl_->pipeline.drain();

  Bytes tail(sizeof(uint64_t));
  impl_->submit_table(ChunkKind::index, impl_->index, [&](uint64_t offset) { store(tail.data(), offset); });
  impl_->pipeline.drain();
  impl_->pipeline.submit(ChunkKind::tail, [tail] { return tail; });
  impl_->pipeline.drain();
}

const Totals& Writer::totals() const {
  return impl_->index.totals;
}

}  // namespace lockstep::trace
