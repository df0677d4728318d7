#include "engine/cpu/turns.h"

#include "base/error.h"
#include "base/os/atomic_wait.h"

namespace lockstep::engine::cpu {

void Turns::move(size_t worker, uint64_t position) {
  workers_[worker].position = position;
  announce_change(workers_[worker].position);
}

std::optional<uint64_t> Turns::next(size_t worker) {
  if (workers_[worker].position == idle) move(worker, 0);
  const uint64_t position = next_++;
  if (position >= count_ || position > first_failure_) return std::nullopt;
  move(worker, position);
  return position;
}

bool Turns::wait(uint64_t position) {
  bool waited = false;
  for (const Worker& other : workers_) {
    for (uint64_t seen = other.position; seen < position; seen = other.position) {
      wait_for_change(other.position, seen);
      waited = true;
    }
  }
  check(position);
  return waited;
}

void Turns::check(uint64_t position) const {
  if (first_failure_ < position) throw Error("an earlier block has failed");
}

void Turns::fail(uint64_t position, std::exception_ptr error) {
  const std::lock_guard lock(failing_);
  if (position > first_failure_) return;
  first_failure_ = position;
  error_ = std::move(error);
}

void Turns::rethrow() const {
  if (error_) std::rethrow_exception(error_);
}

}  // namespace lockstep::engine::cpu
