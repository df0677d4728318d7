#include "trace/chunk_pipeline.h"

namespace lockstep::trace {
namespace {

constexpr uint64_t largest_backlog = 1024;

}  // namespace

ChunkPipeline::ChunkPipeline(const std::filesystem::path& path) : file_(File::create(path)) {
  file_.append(make_preamble());
}

void ChunkPipeline::submit(ChunkKind kind, Make make, Placed placed) {
  std::unique_lock lock(mutex_);
  wait_for_backlog(largest_backlog, lock);
  const uint64_t turn = submitted_++;
  lock.unlock();
  pool_.submit([this, turn, kind, make = std::move(make), placed = std::move(placed)]() mutable {
    Made made{{kind, {}}, std::move(placed), nullptr};
    try {
      made.chunk.payload = make();
    } catch (...) {
      made.failure = std::current_exception();
    }
    deliver(turn, std::move(made));
  });
}

void ChunkPipeline::drain() {
  std::unique_lock lock(mutex_);
  wait_for_backlog(0, lock);
}

void ChunkPipeline::require_reader(uint32_t version) {
  if (version <= oldest_reader_) return;
  file_.overwrite(0, make_preamble(format_version, version));
  oldest_reader_ = version;
}

void ChunkPipeline::wait_for_backlog(uint64_t at_most, std::unique_lock<std::mutex>& lock) {
  progress_.wait(lock, [&] { return failure_ || submitted_ - written_ <= at_most; });
  if (failure_) std::rethrow_exception(failure_);
}

void ChunkPipeline::deliver(uint64_t turn, Made made) {
  std::unique_lock lock(mutex_);
  waiting_.emplace(turn, std::move(made));
  if (writing_) return;
  writing_ = true;
  while (!failure_ && waiting_.contains(written_)) {
    std::vector<Made> batch;
    while (auto next = waiting_.extract(written_ + batch.size())) batch.push_back(std::move(next.mapped()));
    lock.unlock();
    std::exception_ptr failure;
    try {
      write(batch);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    written_ += batch.size();
    progress_.notify_all();
  }
  writing_ = false;
}

void ChunkPipeline::write(std::vector<Made>& batch) {
  Bytes bytes;
  for (const Made& made : batch) {
    if (made.failure) std::rethrow_exception(made.failure);
    bytes.clear();
    append_chunk(bytes, offset_, made.chunk);
    file_.append(bytes);
    if (made.placed) made.placed(offset_);
    offset_ += bytes.size();
  }
}

}  // namespace lockstep::trace
