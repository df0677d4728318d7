#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace lockstep {

/// How many threads to compute on: the cores allowed, or fewer under a tight `ulimit -v`; at least 1.
unsigned core_count();

/// Runs jobs on a fixed set of threads, starting them in the order given.
class ThreadPool {
 public:
  explicit ThreadPool(unsigned threads = core_count());
  /// Finishes every job first.
  ~ThreadPool();

  /// `job` must not throw.
  void submit(std::function<void()> job);

  /// Calls `body(i)` for each i in [0, count), on the pool and the calling thread, and waits.
  /// Rethrows the exception of the lowest i that threw. Not to be called from a job.
  void for_each(size_t count, const std::function<void(size_t)>& body);

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace lockstep
