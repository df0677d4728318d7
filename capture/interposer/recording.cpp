#include "capture/interposer/recording.h"

#include <cstdlib>

#include "capture/interposer/nvtx.h"
#include "capture/interposer/process.h"

namespace lockstep::capture {

Recording::Recording(const cuda::Driver& real_driver, Channel& channel)
    : driver(real_driver), settings(decode<Settings>(channel.settings.read())), sender(channel) {
  if (settings.frame_end.starts_with(nvtx_prefix))
    nvtx::count_matches(settings.frame_end.substr(nvtx_prefix.size()), channel.frame_end_matched);
}

void Recording::after_call(cuda::CUresult result) noexcept {
  if (is_fault(result)) run([&](Recording&) { cuda::check(driver, "a call", result); });
  if (!sender.channel().holding_events.load(std::memory_order_relaxed) || !is_active()) return;

  // Handlers run in reverse order, so one registered this late runs while the driver still works.
  std::call_once(drain_at_exit_, [] {
    std::atexit([] {
      if (!Process::get().is_forked())
        Process::get().recording().run([](Recording& self) { self.outbox.drain(); });
    });
  });
  // Whoever holds the lock comes here afterwards.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock) run_locked([&](Recording&) { outbox.poll(); });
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
  try {
    const std::optional<cuda::CUresult> fault = fault_in(error);
    sender.send(
        Stop{fault ? steps.describe_fault(*fault) : fmt::format("the recording stopped: {}", error.what())});
  } catch (const std::exception&) {
    // The trace must not read as complete, even if the reason is lost.
    sender.channel().holding_events = true;
  }
}

}  // namespace lockstep::capture
