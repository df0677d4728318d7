#include "trace/storage/chunk_pipeline.h"

#include <utility>

namespace lockstep::trace {
namespace {

/// A job holds about 1 MiB.
constexpr size_t largest_backlog = 128;

}  // namespace

ChunkPipeline::ChunkPipeline(const std::filesystem::path& path) : file_(File::create(path)) {
  file_.append(make_preamble());
}

void ChunkPipeline::submit(ChunkKind kind, Make make, Placed placed) {
  submit_run([kind, make = std::move(make)](ChunkRun& chunks) { chunks.add(kind, make()); },
             std::move(placed));
}

void ChunkPipeline::submit_run(MakeRun make, Placed placed, Written written) {
  std::unique_lock lock(mutex_);
  wait_for_backlog(largest_backlog, lock);
  Job& job = jobs_.emplace_back();
  job.turn = written_ + jobs_.size() - 1;
  job.make = std::move(make);
  job.placed = std::move(placed);
  job.written = std::move(written);
  lock.unlock();
  pool_.submit([this, &job] { run(job); });
}

void ChunkPipeline::check() {
  std::unique_lock lock(mutex_);
  wait_for_backlog(SIZE_MAX, lock);
}

void ChunkPipeline::drain() {
  std::unique_lock lock(mutex_);
  wait_for_backlog(0, lock);
}

void ChunkPipeline::wait_for_backlog(size_t at_most, std::unique_lock<std::mutex>& lock) {
  progress_.wait(lock, [&] { return failure_ || jobs_.size() <= at_most; });
  if (failure_) std::rethrow_exception(failure_);
}

void ChunkPipeline::run(Job& job) {
  std::unique_lock lock(mutex_);
  // Jobs start in order, so the first unwritten one never waits here.
  job.may_start.wait(lock, [&] { return failure_ || job.turn - written_ < lead_; });
  if (failure_) return;
  if (!spare_runs_.empty()) {
    job.chunks = std::move(spare_runs_.back());
    spare_runs_.pop_back();
  }
  lock.unlock();
  try {
    std::exchange(job.make, {})(job.chunks);
  } catch (...) {
    job.failure = std::current_exception();
  }

  lock.lock();
  job.is_made = true;
  if (writing_) return;
  writing_ = true;
  while (!failure_ && !jobs_.empty() && jobs_.front().is_made) {
    Job& next = jobs_.front();
    lock.unlock();
    write(next);
    lock.lock();
    failure_ = next.failure;
    spare_runs_.emplace_back(std::move(next.chunks)).clear();
    jobs_.pop_front();
    ++written_;
    if (jobs_.size() >= lead_) jobs_[lead_ - 1].may_start.notify_one();
    progress_.notify_all();
  }
  writing_ = false;
  if (!failure_) return;
  for (Job& abandoned : jobs_) abandoned.may_start.notify_one();
}

void ChunkPipeline::write(Job& job) {
  if (job.failure) return;
  try {
    const ByteView bytes = job.chunks.place(offset_, job.placed);
    file_.append(bytes);
    offset_ += bytes.size();
    if (job.written) job.written();
  } catch (...) {
    job.failure = std::current_exception();
  }
}

}  // namespace lockstep::trace
