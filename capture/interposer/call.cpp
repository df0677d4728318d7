#include "capture/interposer/call.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "capture/interposer/process.h"

namespace lockstep::capture {
namespace {

struct Thread {
  uint32_t number = 0;  ///< From 1, in the order of their first calls.
  uint32_t depth = 0;
};

thread_local Thread this_thread;
std::atomic<uint32_t> thread_count = 0;

/// Null if more threads are inside calls than the Channel can name.
std::atomic<CallId>* mark_in_flight(Channel& channel, CallId id) {
  for (size_t tries = 0; tries < std::size(channel.threads); ++tries) {
    auto& slot = channel.threads[(this_thread.number + tries) % std::size(channel.threads)].in_flight;
    if (CallId free = 0; slot.compare_exchange_strong(free, id + 1)) return &slot;
  }
  return nullptr;
}

bool is_in_table(CallId id) {
  return id < std::size(cuda::calls);
}

}  // namespace

bool is_inside_call() {
  return this_thread.depth != 0;
}

NestedCalls::NestedCalls() {
  ++this_thread.depth;
}

NestedCalls::~NestedCalls() {
  --this_thread.depth;
}

Call::Call(CallId id, const Arguments& arguments, const Floats& floats) noexcept
    : id_(id), arguments_(arguments), forwarded_(arguments), floats_(floats) {
  // A driver that is not linked with -Bsymbolic reaches its own exports through ours.
  if (this_thread.depth != 1) return;
  channel_ = Process::get().channel();
  if (channel_ == nullptr) return;
  if (this_thread.number == 0) this_thread.number = ++thread_count;
  in_flight_ = mark_in_flight(*channel_, id);
  time_ns_ = std::chrono::nanoseconds(std::chrono::steady_clock::now() - channel_->started).count();
}

Call::~Call() {
  if (in_flight_ != nullptr) in_flight_->store(0, std::memory_order_release);
}

const char* Call::symbol() const {
  return is_in_table(id_) ? cuda::calls[id_].symbol : channel_->unknown_names[id_ - std::size(cuda::calls)];
}

cuda::Effect Call::effect() const {
  return is_in_table(id_) ? cuda::calls[id_].effect : cuda::Effect::blind;
}

cuda::CUstream Call::resolve(cuda::CUstream stream) const {
  return stream == nullptr && cuda::calls[id_].per_thread ? cuda::CU_STREAM_PER_THREAD : stream;
}

cuda::CUresult Call::forward() noexcept {
  const bool is_logged = result_.has_value();
  if (part_ != nullptr) {
    result_ = std::exchange(part_, nullptr)->issue();
  } else if (!is_logged) {
    const auto function =
        reinterpret_cast<cuda::CUresult (*)(LOCKSTEP_ANY_PARAMETERS)>(Process::get().real(id_));
    const RelaxedCapture::Pause pause(is_recorded());
    const auto invoke = [&](auto... words) { return function(words..., floats_[0], floats_[1]); };
    result_ = function != nullptr ? std::apply(invoke, forwarded_) : Process::get().result_of_missing_call();
  }
  if (!is_logged && channel_ != nullptr) {
    LoggedCall logged{0, id_, this_thread.number, time_ns_, static_cast<int32_t>(*result_)};
    std::ranges::copy(arguments_, logged.arguments);
    number_ = log_call(*channel_, logged);
  }
  return *result_;
}

void Call::answer(cuda::CUresult result) {
  const Part whole{[result] { return result; }};
  in_parts({&whole, 1});
}

void Call::in_parts(std::span<const Part> parts) {
  std::exception_ptr failure;
  for (const Part& part : parts) {
    part_ = &part;
    try {
      if (part.record && !failure) part.record();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    if (!succeeds()) break;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace lockstep::capture
