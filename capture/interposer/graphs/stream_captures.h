#pragma once

#include <atomic>

#include "cuda/loader.h"

namespace lockstep::capture {

/// Whether `stream` began a capture, or has joined one.
bool is_being_captured(const cuda::Driver& driver, cuda::CUstream stream);

/// The stream captures under way. Work given to a captured stream does not run but becomes a node of a
/// graph, and waiting for a whole context invalidates every capture in it.
class StreamCaptures {
 public:
  explicit StreamCaptures(const cuda::Driver& driver) : driver_(driver) {}

  void begin() { ++count_; }
  void end() { count_ -= count_ != 0 ? 1 : 0; }
  /// Needs no lock.
  bool any() const { return count_ != 0; }
  bool holds(cuda::CUstream stream) const { return any() && is_being_captured(driver_, stream); }

 private:
  const cuda::Driver& driver_;
  std::atomic<uint32_t> count_ = 0;
};

/// During a capture the driver forbids most threads to allocate or to wait for other streams. While this
/// lives, the recorder's own calls on this thread are exempt.
class RelaxedCapture {
 public:
  RelaxedCapture(const cuda::Driver& driver, const StreamCaptures& captures);
  RelaxedCapture(const RelaxedCapture&) = delete;
  ~RelaxedCapture();

  /// Puts the program's rules back for one of its own calls.
  class Pause {
   public:
    /// Does nothing unless `applies`.
    explicit Pause(bool applies);
    Pause(const Pause&) = delete;
    ~Pause();

   private:
    RelaxedCapture* paused_;
  };

 private:
  void exchange();

  const cuda::Driver& driver_;
  cuda::CUstreamCaptureMode other_mode_ = cuda::CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace lockstep::capture
