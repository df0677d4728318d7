#pragma once

#include <optional>

#include "cuda/owned.h"

namespace lockstep::engine::driver {

/// Times work on the null stream by the device's own clock. It never fails: a driver without events gives no
/// time.
class Stopwatch {
 public:
  explicit Stopwatch(const cuda::Driver& driver) : driver_(driver), start_(create()), stop_(create()) {}

  void start() { running_ = record(start_); }
  void stop() { running_ = running_ && record(stop_); }

  /// Once the work has finished.
  std::optional<double> seconds() const {
    float milliseconds = 0;
    if (!running_ || cuda::attempt(driver_.cuEventElapsedTime, &milliseconds, start_.get(), stop_.get()) !=
                         cuda::CUDA_SUCCESS)
      return std::nullopt;
    return milliseconds / 1000.0;
  }

 private:
  using Event = cuda::Owned<cuda::CUevent>;

  Event create() const {
    cuda::CUevent event = nullptr;
    if (cuda::attempt(driver_.cuEventCreate, &event, 0) != cuda::CUDA_SUCCESS) return {};
    return {event, driver_.cuEventDestroy};
  }

  bool record(const Event& event) const {
    return event.get() != nullptr &&
           cuda::attempt(driver_.cuEventRecord, event.get(), nullptr) == cuda::CUDA_SUCCESS;
  }

  const cuda::Driver& driver_;
  Event start_;
  Event stop_;
  bool running_ = false;
};

}  // namespace lockstep::engine::driver
