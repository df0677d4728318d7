#include "capture/interposer/recording.h"

#include <cstdlib>

#include "capture/interposer/nvtx.h"
#include "capture/interposer/process.h"
#include "capture/interposer/time_limit.h"

namespace lockstep::capture {

Recording::Recording(const cuda::Driver& real_driver, Channel& channel)
    : settings(decode<Settings>(channel.settings.read())),
      driver(with_time_limit(real_driver, settings.time_limit)),
      sender(channel) {
  if (settings.frame_end.starts_with(nvtx_prefix))
    nvtx::count_matches(settings.frame_end.substr(nvtx_prefix.size()), channel.frame_end_matched);
}

void Recording::after_call(cuda::CUresult result) noexcept {
  if (is_fault(result)) run([&](Recording&) { cuda::check(driver, "a call", result); });
  if (!sender.channel().holding_events.load(std::memory_order_relaxed) || !is_active()) return;

  watch_for_exit();
  if (is_exiting_) return run([&](Recording&) { outbox.drain(); });
  // Whoever holds the lock comes here afterwards.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock) run_locked([&](Recording&) { outbox.poll(); });
}

void Recording::watch_for_exit() {
  // Handlers run in reverse order, so one registered this late runs while the driver still works.
  std::call_once(drain_at_exit_, [] {
    std::atexit([] {
      if (Recording* recording = Process::get().recording_if_any()) recording->drain_at_exit();
    });
  });
}

void Recording::drain_at_exit() noexcept {
  // A signal handler that calls exit may have interrupted this very thread's turn.
  if (is_inside_call()) return;
  const NestedCalls nested;
  is_exiting_ = true;
  run([&](Recording&) {
    goldens.sweep_all_from_now("exit");
    outbox.drain();
  });
}

bool Recording::take_turn() noexcept {
  Channel& channel = sender.channel();
  WaitClock clock;
  uint64_t seen = 0;
  while (!mutex_.try_lock() && !mutex_.try_lock_for(std::chrono::milliseconds(50))) {
    if (!is_active()) return false;
    // While the recorder is behind, the holder may be waiting for the disk.
    const uint64_t progress = turns_ + channel.message_bytes_written;
    const bool is_behind = channel.message_bytes_read != channel.message_bytes_written ||
                           channel.pages_read != sender.pages_written();
    if (std::exchange(seen, progress) != progress || (is_behind && channel.lobby->recorder.is_held())) {
      clock = {};
    } else if (clock.spent() > settings.time_limit) {
      channel.stalled = stopped_ = true;
      return false;
    }
  }
  // Only the holder writes it, which spares every launch an atomic addition.
  turns_.store(turns_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  return true;
}

void Recording::destroy(Context& context) {
  context.abandon();
  modules.remove_all(context);
  mappings.detach(context);
  pinned.remove_all(context);
  resources.remove_all(context);
  graph_memory.forget(context.handle());
  graphs.forget(context.handle());
  contexts.forget(context);
}

void Recording::finish() {
  outbox.drain();
  stopped_ = true;
}

void Recording::stop(const std::exception& error) noexcept {
  stopped_ = true;
  if (dynamic_cast<const Stalled*>(&error) != nullptr) {
    sender.channel().stalled = true;
    return;
  }
  try {
    const std::optional<cuda::CUresult> fault = fault_in(error);
    // Another thread is exiting and has shut the driver down, so no call can see this one's work.
    if (fault == cuda::CUDA_ERROR_DEINITIALIZED) return;
    sender.send(
        Stop{fault ? steps.describe_fault(*fault) : fmt::format("the recording stopped: {}", error.what())});
  } catch (const std::exception&) {
    // The trace must not read as complete, even if the reason is lost.
    sender.channel().holding_events = true;
  }
}

}  // namespace lockstep::capture
