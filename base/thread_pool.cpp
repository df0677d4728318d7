#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/os/machine.h"

namespace lockstep {
namespace {

/// One call of for_each().
class Loop {
 public:
  Loop(size_t count, const std::function<void(size_t)>& body) : count_(count), body_(body) {}

  void take_part() {
    ++running_;  // Before taking an index, so that finish() sees every thread that has one.
    for (size_t i = next_++; i < count_; i = next_++) {
      try {
        body_(i);
      } catch (...) {
        // Every lower index has been taken already, so stopping here keeps the lowest failure.
        next_ = count_;
        const std::lock_guard failing(mutex_);
        if (i < failed_at_) {
          failed_at_ = i;
          failure_ = std::current_exception();
        }
      }
    }
    if (--running_ != 0) return;
    const std::lock_guard lock(mutex_);
    finished_.notify_one();
  }

  /// Call it after take_part(). From then on no thread uses the body.
  void finish() {
    // Spin for a moment: the others are in their last turn, and in a virtual machine being woken can take
    // longer.
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
    while (running_ != 0 && std::chrono::steady_clock::now() < end) std::this_thread::yield();
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [this] { return running_ == 0; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  const size_t count_;
  const std::function<void(size_t)>& body_;
  std::atomic<size_t> next_ = 0;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::atomic<size_t> running_ = 0;
  size_t failed_at_ = SIZE_MAX;
  std::exception_ptr failure_;
};

}  // namespace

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

void ThreadPool::submit_chores(std::vector<std::function<void()>> chores) {
  if (chores.empty() || threads_.size() == 1) return;
  {
    const std::lock_guard lock(mutex_);
    std::ranges::move(chores, std::back_inserter(chores_));
  }
  wake_.notify_all();
}

void ThreadPool::for_each(size_t count, const std::function<void(size_t)>& body) {
  if (count == 0) return;
  if (count == 1) return body(0);
  // A thread may wake only once the loop is over. It is not waited for, so it shares the loop's state.
  const auto loop = std::make_shared<Loop>(count, body);
  const size_t helpers = std::min(count, threads_.size()) - 1;
  {
    const std::lock_guard lock(mutex_);
    jobs_.insert(jobs_.end(), helpers, [loop] { loop->take_part(); });
  }
  if (2 * helpers >= threads_.size()) {
    wake_.notify_all();
  } else {
    for (size_t nth = 0; nth < helpers; ++nth) wake_.notify_one();
  }
  loop->take_part();
  loop->finish();
}

void ThreadPool::work() {
  for (;;) {
    std::unique_lock lock(mutex_);
    ++idle_;
    wake_.wait(lock, [this] { return stopping_ || !jobs_.empty() || (!chores_.empty() && idle_ > 1); });
    --idle_;
    if (stopping_ && jobs_.empty()) return;
    auto& queue = jobs_.empty() ? chores_ : jobs_;
    const std::function<void()> job = std::move(queue.front());
    queue.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace lockstep
