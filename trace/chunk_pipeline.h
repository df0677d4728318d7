#pragma once

#include <exception>
#include <map>

#include "base/thread_pool.h"
#include "trace/chunk.h"

namespace lockstep::trace {

/// Makes chunks on all cores, and appends them to a new trace file in the order submitted.
/// After a failure nothing more is written, and submit() and drain() throw it.
class ChunkPipeline {
 public:
  using Make = std::function<Bytes()>;
  /// Told the chunk's offset. Such calls never overlap, and come in the file's order.
  using Placed = std::function<void(uint64_t)>;

  explicit ChunkPipeline(const std::filesystem::path& path);

  /// Waits while too many chunks are unwritten, which bounds memory.
  void submit(ChunkKind kind, Make make, Placed placed = {});
  /// Waits until all is written.
  void drain();
  /// Makes readers older than `version` refuse the file. It takes effect before any chunk submitted later.
  void require_reader(uint32_t version);

 private:
  struct Made {
    Chunk chunk;
    Placed placed;
    std::exception_ptr failure;
  };

  void deliver(uint64_t turn, Made made);
  void write(std::vector<Made>& batch);
  void wait_for_backlog(uint64_t at_most, std::unique_lock<std::mutex>& lock);

  File file_;
  uint64_t offset_ = preamble_size;
  uint32_t oldest_reader_ = 1;

  std::mutex mutex_;
  std::condition_variable progress_;
  std::map<uint64_t, Made> waiting_;
  uint64_t submitted_ = 0;
  uint64_t written_ = 0;
  bool writing_ = false;  ///< The thread that sets it owns file_ and offset_.
  std::exception_ptr failure_;

  ThreadPool pool_;  // Last, so that its jobs end before the rest is destroyed.
};

}  // namespace lockstep::trace
