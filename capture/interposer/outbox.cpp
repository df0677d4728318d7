#include "capture/interposer/outbox.h"

namespace lockstep::capture {

void Outbox::post(trace::Event event, BlobId blob) {
  EventMessage message{std::move(event), blob};
  if (held_.empty()) {
    sender_.send(std::move(message));
  } else {
    held_.push_back({std::move(message)});
  }
}

void Outbox::post_step(const trace::Step& step, BlobId blob) {
  if (held_.empty()) {
    sender_.send(StepMessage{step, blob});
  } else {
    post(step, blob);
  }
}

void Outbox::post_staged(trace::Step step, Context& context, Staging staging, uint64_t size) {
  constexpr uint64_t most_staged_bytes = uint64_t{1} << 30;
  sender_.channel().holding_events = true;
  staged_bytes_ += staging.capacity;
  held_.push_back({{std::move(step)}, &context, std::move(staging), size});
  while (staged_bytes_ > most_staged_bytes && held_.size() > 1) send_first(true);
}

bool Outbox::send_first(bool wait) {
  Held& first = held_.front();
  if (first.context != nullptr) {
    const cuda::Driver& driver = first.context->driver();
    const ContextScope scope(*first.context);
    const cuda::CUresult result =
        cuda::attempt(wait ? driver.cuEventSynchronize : driver.cuEventQuery, first.staging.arrived.get());
    if (result == cuda::CUDA_ERROR_NOT_READY && !wait) return false;
    cuda::check(driver, "an asynchronous copy", result);
    first.message.blob =
        sender_.send_blob({static_cast<const uint8_t*>(first.staging.memory.get()), first.size});
    staged_bytes_ -= first.staging.capacity;
    first.context->recycle(std::move(first.staging));
  }
  sender_.send(std::move(first.message));
  held_.pop_front();
  if (held_.empty()) sender_.channel().holding_events = false;
  return true;
}

void Outbox::poll() {
  while (!held_.empty() && send_first(false)) {
  }
}

void Outbox::drain() {
  while (!held_.empty()) send_first(true);
}

void Outbox::blind_spot(const std::string& call, const std::string& reason) {
  if (blind_calls_.insert(call).second) post(trace::BlindSpot{call, reason});
}

void Outbox::warn(const std::string& text) {
  if (warnings_.insert(text).second) sender_.send(Warning{text});
}

}  // namespace lockstep::capture
