#include "replay/memory/read_ahead.h"

#include <map>
#include <mutex>

#include "trace/storage/compression.h"

namespace lockstep::replay {
namespace {

constexpr size_t most_steps = 16;
constexpr size_t most_pages = PageRun::most_pages;

/// Decompressed once, by the thread that first wants it.
class Page {
 public:
  Page(const Hash& of, size_t place) : hash(of), place_(place) {}

  SharedPage read(const trace::Reader& reader, const PageRun& run) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(tried_, true)) return bytes_;
    try {
      const SharedPage read = run.fill(
          place_, [&](MutableByteView page) { trace::decompress_page(reader.stored_page(hash), page); });
      if (trace::hash_page(read.view()) == hash) bytes_ = read;
    } catch (const std::exception&) {
      return {};
    }
    return bytes_;
  }

  const Hash hash;
  std::atomic<bool> used = false;

 private:
  size_t place_;
  std::mutex mutex_;
  bool tried_ = false;
  SharedPage bytes_;
};

}  // namespace

struct ReadAhead::Batch {
  uint64_t step = 0;
  std::map<PageId, Page> pages;
  PageRun run{0};
};

void ReadAhead::start_at(uint64_t chunk) {
  const std::vector<trace::EventChunk>& chunks = reader_.index().event_chunks;
  next_chunk_ = chunk;
  if (chunk < chunks.size()) steps_noted_ = chunks[chunk].steps_before;
}

void ReadAhead::note(const trace::Step& step) {
  ++steps_noted_;
  last_step_ = step.number;
  while (!batches_.empty() && batches_.front()->step < step.number) batches_.pop_front();
  while (!decoded_.empty() && decoded_.front().number <= step.number) decoded_.pop_front();
}

const trace::Step* ReadAhead::next_step() {
  const std::vector<trace::EventChunk>& chunks = reader_.index().event_chunks;
  try {
    for (; decoded_.empty() && next_chunk_ < chunks.size(); ++next_chunk_) {
      if (next_chunk_ + 1 < chunks.size() && chunks[next_chunk_ + 1].steps_before <= steps_noted_) continue;
      for (trace::Event& event : reader_.read_events(chunks[next_chunk_])) {
        auto* step = std::get_if<trace::Step>(&event);
        if (step != nullptr && step->number > last_step_) decoded_.push_back(std::move(*step));
      }
    }
  } catch (const std::exception&) {
    next_chunk_ = chunks.size();
  }
  return decoded_.empty() ? nullptr : &decoded_.front();
}

void ReadAhead::start(const LastSeen& last_seen) {
  size_t pages = 0;
  for (const auto& batch : batches_) pages += batch->step > last_step_ ? batch->pages.size() : 0;
  std::vector<std::function<void()>> chores;
  for (; batches_.size() < most_steps && pages < most_pages && next_step() != nullptr; decoded_.pop_front()) {
    const auto& batch = batches_.emplace_back(std::make_shared<Batch>());
    batch->step = decoded_.front().number;
    for (const auto& [id, index, hash] : decoded_.front().changes) {
      const SeenPage& seen = last_seen.find({id, index});
      if (seen.golden.empty() || seen.hash == hash || hash == trace::zero_page()) continue;
      Page& page = batch->pages.try_emplace({id, index}, hash, batch->pages.size()).first->second;
      chores.emplace_back([&reader = reader_, owner = std::weak_ptr(batch), &page] {
        if (const auto alive = owner.lock()) page.read(reader, alive->run);
      });
      if (batch->pages.size() == most_pages) break;
    }
    batch->run = PageRun(batch->pages.size());
    pages += batch->pages.size();
  }
  pool_.submit_chores(std::move(chores));
}

SharedPage ReadAhead::golden(const PageId& id, const Hash& hash) {
  if (batches_.empty() || batches_.front()->step != last_step_) return {};
  const auto found = batches_.front()->pages.find(id);
  if (found == batches_.front()->pages.end() || found->second.hash != hash) return {};
  SharedPage page = found->second.read(reader_, batches_.front()->run);
  if (!page.empty() && !found->second.used.exchange(true)) ++pages_used_;
  return page;
}

}  // namespace lockstep::replay
