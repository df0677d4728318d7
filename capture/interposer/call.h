#pragma once

#include <functional>
#include <optional>
#include <span>

#include "capture/channel.h"
#include "cuda/calls.h"

namespace lockstep::capture {

/// The floating-point arguments of a call, of which none has more than two. Only their bits are passed on.
using Floats = std::array<double, 2>;

/// Whether this thread is inside a call of the program's.
bool is_inside_call();

/// While this lives, calls on this thread are taken for the driver's own, and are only forwarded.
class NestedCalls {
 public:
  NestedCalls();
  NestedCalls(const NestedCalls&) = delete;
  ~NestedCalls();
};

/// One call that the program is making. However its hook ends, it reaches the driver exactly once.
class Call {
 public:
  Call(CallId id, const Arguments& arguments, const Floats& floats = {}) noexcept;
  Call(const Call&) = delete;
  ~Call();

  const char* symbol() const;
  cuda::Effect effect() const;
  /// False in a process that is not recorded, and for a call that the driver makes to itself.
  bool is_recorded() const { return channel_ != nullptr; }
  /// Its position in the call log, which is known after forward().
  uint64_t number() const { return number_; }

  /// The stream that this call means by `stream`.
  cuda::CUstream resolve(cuda::CUstream stream) const;
  /// Changes what the driver will get, but not what is logged.
  void replace_argument(size_t index, uint64_t value) { forwarded_[index] = value; }

  /// Passes the call to the driver and logs it, the first time; returns the driver's result.
  cuda::CUresult forward() noexcept;
  bool succeeds() noexcept { return forward() == cuda::CUDA_SUCCESS; }

  /// Logs the call with `result`, and never forwards it.
  void answer(cuda::CUresult result);

  /// One piece of a call that is split up, such as one copy of a batch.
  struct Part {
    std::function<cuda::CUresult()> issue;  ///< Gives this piece to the driver.
    std::function<void()> record;           ///< If set, records the piece. Meanwhile forward() means `issue`.
  };
  /// Does the call's work in parts, until one fails, instead of forwarding it. The call is logged with the
  /// result of the first. When recording one throws, the others are still issued.
  void in_parts(std::span<const Part> parts);

 private:
  const NestedCalls nested_;
  CallId id_;
  const Arguments& arguments_;
  Arguments forwarded_;
  Floats floats_;
  Channel* channel_ = nullptr;
  std::atomic<CallId>* in_flight_ = nullptr;
  uint64_t time_ns_ = 0;
  uint64_t number_ = 0;
  std::optional<cuda::CUresult> result_;
  const Part* part_ = nullptr;  ///< Not issued yet.
};

}  // namespace lockstep::capture

// A call whose signature is unknown is taken, and passed on, as if it had the most arguments that any has.
// The ABI makes that safe: the caller owns the stack, and surplus words are only read.
#define LOCKSTEP_ANY_PARAMETERS                                                                           \
  uint64_t w0, uint64_t w1, uint64_t w2, uint64_t w3, uint64_t w4, uint64_t w5, uint64_t w6, uint64_t w7, \
      uint64_t w8, uint64_t w9, uint64_t w10, uint64_t w11, uint64_t w12, uint64_t w13, uint64_t w14,     \
      uint64_t w15, double f0, double f1
#define LOCKSTEP_ANY_ARGUMENTS                                              \
  {w0, w1, w2, w3, w4, w5, w6, w7, w8, w9, w10, w11, w12, w13, w14, w15}, { \
    f0, f1                                                                  \
  }
