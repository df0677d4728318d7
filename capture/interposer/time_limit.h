#pragma once

#include <chrono>
#include <stdexcept>

#include "base/wait_clock.h"
#include "cuda/driver.h"

namespace lockstep::capture {

/// Not an Error, so that code which recovers from errors does not swallow it.
class Stalled : public std::runtime_error {
 public:
  Stalled() : std::runtime_error("the time limit has passed") {}
};

/// `driver`, whose waits for a stream, an event or a context throw Stalled after `limit`. What the recorder
/// waits for may be waiting for a call that the program has yet to make. One driver and limit per process.
cuda::Driver with_time_limit(const cuda::Driver& driver, std::chrono::milliseconds limit);

}  // namespace lockstep::capture
