#include "trace/writer.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "base/secrets.h"
#include "trace/checkpointer.h"
#include "trace/storage/chunk_pipeline.h"
#include "trace/storage/compression.h"
#include "trace/storage/tables.h"

namespace lockstep::trace {
namespace {

// Small enough that reaching one step decodes little else, large enough to compress well.
constexpr size_t calls_per_chunk = 8192;
constexpr size_t event_bytes_per_chunk = 512 * 1024;
// Enough that waking a thread and writing cost little beside compressing.
constexpr size_t pages_per_batch = 8;

/// A page on its way to the file, in one of three forms.
struct PendingPage {
  Hash hash;
  ByteView lent;
  Bytes copied;
  Bytes stored;

  void add_to(ChunkRun& chunks) const {
    if (!stored.empty()) return chunks.add(ChunkKind::page, stored);
    ByteView page = copied.empty() ? lent : ByteView(copied);
    Bytes padded;
    if (page.size() < page_size) {
      padded.assign(page.begin(), page.end());
      padded.resize(page_size);
      page = padded;
    }
    const MutableByteView payload = chunks.room(largest_stored_page);
    const size_t size = compress_page(hash, page, payload);
    // Last, so that a change to lent bytes while they were being compressed shows too.
    if (hash_page(page) != hash) fail("a page changed between being fingerprinted and being copied");
    chunks.add_written(ChunkKind::page, size);
  }
};

// Events outweigh checkpoints by this much, so that a large state does not swell the file.
constexpr uint64_t events_per_checkpoint_byte = 4;
// Within what a reader accepts of one table.
constexpr uint64_t largest_checkpoint = 56 << 20;
constexpr size_t most_checkpoint_entries = 200'000;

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

uint64_t rough_size(const Checkpoint& checkpoint) {
  const Census& census = checkpoint.census;
  uint64_t size = checkpoint.steps_before.size() * sizeof(uint64_t);
  for (const Event& event : checkpoint.events) size += rough_size(event);
  for (const Module& loaded : census.modules) size += 128 + 2 * loaded.image.pages.size() * sizeof(Hash);
  for (const KernelCount& row : census.kernels) size += 128 + 2 * row.kernel.name.size();
  for (const MarkSummary& marks : census.marks)
    size += 128 + (marks.varying.size() + marks.reading_unwritten.size()) * sizeof(uint64_t);
  return size;
}

}  // namespace

class Writer::Impl {
 public:
  Impl(const std::filesystem::path& path, uint64_t spacing)
      : least_spacing(spacing), until_checkpoint(spacing), pipeline(path) {}

  template <class Table>
  void submit_table(ChunkKind kind, Table table, ChunkPipeline::Placed&& placed = {},
                    uint64_t* checksum = nullptr) {
    flush_pages();
    pipeline.submit(
        kind,
        [table = std::move(table), checksum] {
          Bytes payload = compress_table(encode(table));
          if (checksum != nullptr) *checksum = hash64(payload);
          return payload;
        },
        std::move(placed));
  }

  /// Whether the page has yet to be stored.
  bool wants(const Hash& hash, ByteView bytes) const {
    if (bytes.size() > page_size) fail("a page of {} bytes is too large", bytes.size());
    return !known_pages.contains(hash);
  }

  void add_page(PendingPage page) {
    known_pages.insert(page.hash);
    ++index.totals.pages;
    pages.push_back(std::move(page));
    if (pages.size() == pages_per_batch) flush_pages();
  }

  void flush_pages(ChunkPipeline::Written&& written = {}) {
    if (pages.empty() && !written) return;
    std::vector<Hash> hashes(pages.size());
    std::ranges::transform(pages, hashes.begin(), &PendingPage::hash);
    pipeline.submit_run(
        [batch = std::exchange(pages, {})](ChunkRun& chunks) {
          for (const PendingPage& page : batch) page.add_to(chunks);
        },
        [this, hashes = std::move(hashes), next = size_t{0}](uint64_t offset) mutable {
          index.pages.push_back({hashes[next++], offset});
        },
        std::move(written));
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
    submit_table(
        ChunkKind::events, std::exchange(events, {}),
        [this, steps_before](uint64_t offset) {
          index.event_chunks.push_back({offset, steps_before});
        },
        &checksums.emplace_back());
  }

  /// No checkpoint is written after an invalid event, so that no reader can skip over it.
  void follow(const Event& event, uint64_t size) {
    if (!checkpointer) return;
    try {
      checkpointer->take(event);
    } catch (const Error&) {
      return checkpointer.reset();
    }
    until_checkpoint -= std::min(until_checkpoint, size);
    if (until_checkpoint == 0 && std::holds_alternative<Step>(event)) add_checkpoint();
  }

  void add_checkpoint() {
    flush_calls();
    flush_events();
    pipeline.drain();  // For the checksums.
    for (const uint64_t checksum : std::exchange(checksums, {})) digest = extend_digest(digest, checksum);
    Checkpoint checkpoint = checkpointer->make(index.event_chunks);
    const uint64_t size = rough_size(checkpoint);
    until_checkpoint = least_spacing == 0 ? 0 : std::max(least_spacing, events_per_checkpoint_byte * size);
    const size_t entries =
        checkpoint.events.size() + checkpoint.census.modules.size() + checkpoint.census.kernels.size();
    if (size > largest_checkpoint || entries > most_checkpoint_entries) return;
    checkpoint.position.call_chunks = index.call_chunks.size();
    checkpoint.position.calls = index.totals.calls;
    checkpoint.position.digest = digest;
    const Position position = checkpoint.position;
    pipeline.submit(
        ChunkKind::checkpoint, [made = std::move(checkpoint)] { return to_payload(made); },
        [this, position](uint64_t offset) {
          index.checkpoints.push_back({offset, position});
        });
  }

  Index index;  ///< Its lists of offsets belong to the pipeline until that has drained.
  uint64_t frame = 0;
  std::optional<Checkpointer> checkpointer{std::in_place};
  uint64_t least_spacing;
  uint64_t until_checkpoint;
  std::deque<uint64_t> checksums;  ///< Of the chunks of events since the last checkpoint, once they are made.
  uint64_t digest = 0;             ///< Of those before.
  std::unordered_set<Hash> known_pages{zero_page()};
  std::vector<PendingPage> pages;
  std::vector<Call> calls;
  std::vector<Event> events;
  size_t event_bytes = 0;
  uint64_t steps_flushed = 0;
  ChunkPipeline pipeline;
};

Writer::Writer(const std::filesystem::path& path, Header header, uint64_t checkpoint_spacing)
    : impl_(std::make_unique<Impl>(path, checkpoint_spacing)) {
  header.command = without_secrets(std::move(header.command));
  header.environment = without_secrets(std::move(header.environment));
  impl_->submit_table(ChunkKind::header, std::move(header));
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
  count_event(event, impl_->index.totals, impl_->frame);
  impl_->events.push_back(event);
  const size_t size = rough_size(event);
  impl_->event_bytes += size;
  if (impl_->event_bytes >= event_bytes_per_chunk) impl_->flush_events();
  impl_->follow(event, size);
}

void Writer::put_page(const Hash& hash, ByteView bytes) {
  if (impl_->wants(hash, bytes)) impl_->add_page({.hash = hash, .copied = Bytes(bytes.begin(), bytes.end())});
}

void Writer::lend_page(const Hash& hash, ByteView bytes) {
  if (impl_->wants(hash, bytes)) impl_->add_page({.hash = hash, .lent = bytes});
}

void Writer::when_written(std::function<void()> done) {
  impl_->flush_pages(std::move(done));
}

void Writer::put_stored_page(Bytes payload) {
  const Hash hash = stored_page_hash(payload);
  if (!has_page(hash)) impl_->add_page({.hash = hash, .stored = std::move(payload)});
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
  impl_->pipeline.check();
  impl_->flush_pages();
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
