#pragma once

#include <mutex>

#include "capture/interposer/graphs/graph_memory.h"
#include "capture/interposer/graphs/graphs.h"
#include "capture/interposer/steps.h"

namespace lockstep::capture {

/// What has been mapped of each imported memory object, as offset and size by resource.
using ExternalRanges =
    std::map<cuda::CUexternalMemory, std::map<trace::ResourceId, std::pair<uint64_t, uint64_t>>>;

/// All that is known of the program, behind one lock. Calls with no effect on replay, the waits among
/// them, never wait for that lock.
class Recording {
 public:
  Recording(const cuda::Driver& real_driver, Channel& channel);

  /// Runs `hook(*this)` under the lock. An exception ends the recording, and the program runs on.
  template <class Hook>
  void run(const Hook& hook) noexcept {
    if (!is_active() || !take_turn()) return;
    const std::lock_guard lock(mutex_, std::adopt_lock);
    run_locked(hook);
  }

  /// After every call: notices a kernel's fault, and sends the events that were waiting for the device.
  void after_call(cuda::CUresult result) noexcept;

  /// The driver has destroyed `context`. The outbox must have been drained before.
  void destroy(Context& context);

  const Settings settings;
  /// The real driver, except that its waits throw Stalled at the time limit.
  const cuda::Driver driver;
  Sender sender;
  Outbox outbox{sender};
  Contexts contexts{driver, sender, outbox};
  Resources resources{outbox};
  Pinned pinned{outbox, resources};
  Mappings mappings{outbox, resources};
  ExternalRanges external_ranges;
  TensorMaps tensor_maps;
  Goldens goldens{settings, {sender, outbox, contexts, resources, pinned}};
  Compilation compilation{outbox};
  Modules modules{{driver, settings, sender, outbox, resources, goldens, compilation}};
  Steps steps{{driver, settings, sender, outbox, contexts, resources, goldens, modules, pinned, mappings,
               tensor_maps}};
  GraphMemory graph_memory{driver};
  Graphs graphs{*this};

 private:
  bool is_active() const { return !stopped_ && !sender.channel().closed; }
  /// Takes the lock, unless its holder gets nowhere within the time limit. That ends the recording: the
  /// holder's call may be waiting for this one.
  bool take_turn() noexcept;
  void watch_for_exit();
  void drain_at_exit() noexcept;

  template <class Hook>
  void run_locked(const Hook& hook) noexcept {
    try {
      if (stopped_) return;
      const RelaxedCapture relaxed(driver, contexts.captures);
      hook(*this);
      if (goldens.has_unconfirmed_steps()) watch_for_exit();
      if (steps.is_past_last_frame()) finish();
    } catch (const std::exception& error) {
      stop(error);
    }
  }

  void finish();
  void stop(const std::exception& error) noexcept;

  std::timed_mutex mutex_;
  std::atomic<uint64_t> turns_ = 0;
  std::atomic<bool> is_exiting_ = false;
  std::atomic<bool> stopped_ = false;
  std::once_flag drain_at_exit_;
};

}  // namespace lockstep::capture
