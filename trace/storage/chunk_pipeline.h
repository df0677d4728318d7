#pragma once

#include <deque>
#include <exception>

#include "base/thread_pool.h"
#include "trace/storage/chunk.h"

namespace lockstep::trace {

/// Makes chunks on all cores, and appends them to a new trace file in the order submitted.
/// After a failure nothing more is written, and submitting, check() and drain() throw it.
class ChunkPipeline {
 public:
  using Make = std::function<Bytes()>;
  using MakeRun = std::function<void(ChunkRun&)>;
  /// Placed is told each chunk's offset, and Written is called once a job's chunks are in the file. These
  /// callbacks run one at a time, in the file's order.
  using Placed = std::function<void(uint64_t)>;
  using Written = std::function<void()>;

  explicit ChunkPipeline(const std::filesystem::path& path);

  /// Waits while too many jobs are unwritten, which bounds memory.
  void submit(ChunkKind kind, Make make, Placed placed = {});
  /// As submit(), for several chunks that one thread makes and one system call writes.
  void submit_run(MakeRun make, Placed placed, Written written = {});
  /// Throws if an earlier job has failed.
  void check();
  /// Waits until all is written.
  void drain();

 private:
  struct Job {
    uint64_t turn = 0;
    MakeRun make;
    Placed placed;
    Written written;
    ChunkRun chunks;
    std::exception_ptr failure;
    bool is_made = false;
    std::condition_variable may_start;  ///< One per job, so that a write wakes one thread and not all.
  };

  void run(Job& job);
  void write(Job& job);
  void wait_for_backlog(size_t at_most, std::unique_lock<std::mutex>& lock);

  File file_;
  uint64_t offset_ = preamble_size;

  std::mutex mutex_;
  std::condition_variable progress_;
  /// The jobs not yet written, in the file's order.
  std::deque<Job> jobs_;
  uint64_t written_ = 0;
  /// How many jobs may be made ahead of the file. More would take memory and spill the CPU's caches.
  const uint64_t lead_ = uint64_t{4} * core_count();
  /// Reused, because fresh memory costs more to touch than its contents do to compress.
  std::vector<ChunkRun> spare_runs_;
  bool writing_ = false;  ///< The thread that sets it owns file_ and offset_.
  std::exception_ptr failure_;

  ThreadPool pool_;  // Last, so that its jobs end before the rest is destroyed.
};

}  // namespace lockstep::trace
