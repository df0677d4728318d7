#include "capture/interposer/time_limit.h"

#include <algorithm>
#include <future>
#include <memory>
#include <thread>

#include "base/os/this_process.h"
#include "capture/interposer/call.h"
#include "cuda/loader.h"

namespace lockstep::capture {
namespace {

using namespace cuda;
using namespace std::chrono_literals;

const Driver* real = nullptr;
std::chrono::milliseconds time_limit;

/// Spins at first, as the driver's own waits do, and then oversleeps by at most a hundredth.
template <class Handle>
void await(CUresult (*query)(Handle), Handle handle) {
  for (WaitClock clock; attempt(query, handle) == CUDA_ERROR_NOT_READY;) {
    const std::chrono::nanoseconds spent = clock.spent();
    if (spent > time_limit) throw Stalled();
    if (spent > 10ms) std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(spent / 100, 10ms));
  }
}

CUresult synchronize_stream(CUstream stream) {
  await(real->cuStreamQuery, stream);
  return attempt(real->cuStreamSynchronize, stream);
}

CUresult synchronize_event(CUevent event) {
  await(real->cuEventQuery, event);
  return attempt(real->cuEventSynchronize, event);
}

/// A context cannot be asked whether it is done, so another thread waits for it.
CUresult synchronize_context() {
  CUcontext context = nullptr;
  attempt(real->cuCtxGetCurrent, &context);
  const auto promise = std::make_shared<std::promise<CUresult>>();
  std::future<CUresult> result = promise->get_future();
  run_detached([promise, context] {
    const NestedCalls nested;
    attempt(real->cuCtxSetCurrent, context);
    promise->set_value(attempt(real->cuCtxSynchronize));
  });
  for (WaitClock clock; result.wait_for(50ms) != std::future_status::ready;) {
    if (clock.spent() > time_limit) throw Stalled();
  }
  return result.get();
}

}  // namespace

Driver with_time_limit(const Driver& driver, std::chrono::milliseconds limit) {
  real = &driver;
  time_limit = limit;
  Driver limited = driver;
  limited.cuStreamSynchronize = synchronize_stream;
  limited.cuEventSynchronize = synchronize_event;
  limited.cuCtxSynchronize = synchronize_context;
  return limited;
}

}  // namespace lockstep::capture
