#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <vector>

namespace lockstep::engine::cpu {

/// Hands the positions 0, 1, 2 ... of a launch's blocks to worker threads, and lets a worker wait until all
/// earlier positions are done.
class Turns {
 public:
  Turns(uint64_t count, size_t workers) : count_(count), workers_(workers) {}

  /// Ends the worker's position and gives it the next, unless none is left or one has failed.
  std::optional<uint64_t> next(size_t worker);
  /// Ends the worker's position, and gives it no other.
  void retire(size_t worker) { move(worker, idle); }

  /// Returns whether it had to wait. Throws if an earlier position has failed.
  bool wait(uint64_t position);
  /// Throws if an earlier position has failed, so that this one is given up.
  void check(uint64_t position) const;

  void fail(uint64_t position, std::exception_ptr error);
  /// Throws the error of the first position that failed, if any did.
  void rethrow() const;

 private:
  static constexpr uint64_t idle = UINT64_MAX;

  struct alignas(64) Worker {
    std::atomic<uint64_t> position = idle;  ///< At most the position that the worker is running.
  };

  void move(size_t worker, uint64_t position);

  uint64_t count_;
  std::vector<Worker> workers_;
  std::atomic<uint64_t> next_ = 0;
  std::atomic<uint64_t> first_failure_ = idle;
  std::mutex failing_;
  std::exception_ptr error_;
};

}  // namespace lockstep::engine::cpu
