#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <exception>

#include "base/error.h"
#include "base/os/machine.h"

namespace lockstep {

unsigned core_count() {
  // Each of several pools takes a stack and buffers for every core.
  constexpr uint64_t addresses_per_core = uint64_t{256} << 20;
  const uint64_t affordable = address_space_limit().value_or(UINT64_MAX) / addresses_per_core;
  return std::max<uint64_t>(1, std::min<uint64_t>(allowed_cores(), affordable));
}

ThreadPool::ThreadPool(unsigned threads) {
  threads_.reserve(threads);
  try {
    while (threads_.size() < std::max(1U, threads)) threads_.emplace_back([this] { work(); });
  } catch (const std::exception& error) {
    // Fewer will do, and an exception that passed running threads would end the process.
    if (threads_.empty()) fail("cannot start a thread: {}", error.what());
  }
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::submit(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  wake_.notify_one();
}

void ThreadPool::for_each(size_t count, const std::function<void(size_t)>& body) {
  if (count == 0) return;
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::condition_variable finished;
  std::exception_ptr failure;
  size_t failed_at = count;
  const size_t runners = std::min(count, threads_.size());
  size_t running = runners;

  const auto run = [&] {
    for (size_t i = next++; i < count; i = next++) {
      try {
        body(i);
      } catch (...) {
        // Every lower index has been taken already, so stopping here keeps the lowest failure.
        next = count;
        const std::lock_guard lock(mutex);
        if (i < failed_at) {
          failed_at = i;
          failure = std::current_exception();
        }
      }
    }
    const std::lock_guard lock(mutex);
    if (--running == 0) finished.notify_one();
  };
  for (size_t i = 1; i < runners; ++i) submit(run);
  run();

  std::unique_lock lock(mutex);
  finished.wait(lock, [&] { return running == 0; });
  if (failure) std::rethrow_exception(failure);
}

void ThreadPool::work() {
  for (;;) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace lockstep
