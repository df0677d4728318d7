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
  /// Finishes every job first, but starts no more chores.
  ~ThreadPool();

  /// `job` must not throw.
  void submit(std::function<void()> job);
  /// Short jobs that need not be done. They start only while no other job waits, and leave a core to the
  /// caller.
  void submit_chores(std::vector<std::function<void()>> chores);

  /// Calls `body(i)` for each i in [0, count), on the pool and the calling thread, and waits.
  /// Rethrows the exception of the lowest i that threw. Not to be called from a job.
  void for_each(size_t count, const std::function<void(size_t)>& body);

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  std::deque<std::function<void()>> chores_;
  size_t idle_ = 0;  ///< Threads that wait for something to do.
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace lockstep
