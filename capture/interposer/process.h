#pragma once

#include "base/shared_library.h"
#include "capture/interposer/recording.h"

namespace lockstep::capture {

/// The interposer's state. It is made at the first CUDA call and never destroyed, because programs go on
/// calling the driver while they exit.
class Process {
 public:
  static Process& get() noexcept;

  /// The driver's function for a call; null if it has none.
  void* real(CallId id) noexcept;
  /// Supplies one that the driver does not export.
  void set_real(CallId id, void* function) noexcept { real_[id] = function; }
  cuda::CUresult result_of_missing_call() const;
  const cuda::Driver& driver() const { return driver_; }

  /// Null unless this is the process that is recorded.
  Channel* channel() noexcept;
  bool is_forked() const { return is_forked_; }
  /// Only where there is a channel.
  Recording& recording() { return *recording_; }

 private:
  Process() noexcept;
  void connect(const char* channel_name);

  std::optional<SharedLibrary> library_;
  cuda::Driver driver_;
  std::array<std::atomic<void*>, std::size(cuda::calls) + max_unknown_calls> real_{};
  std::optional<SharedMemory> memory_;
  std::optional<Recording> recording_;
  bool is_forked_ = false;
};

/// Runs `hook(recording)` under the recording's lock, if the call is to be recorded.
template <class Hook>
void record(Call& call, const Hook& hook) noexcept {
  if (call.is_recorded()) Process::get().recording().run(hook);
}

/// Forwards the call, and records it if it succeeds. The lock spans both, so that a handle freed on one
/// thread and reused on another is recorded in that order.
template <class Hook>
void record_success(Call& call, const Hook& hook) noexcept {
  record(call, [&](Recording& recording) {
    if (call.succeeds()) hook(recording);
  });
}

}  // namespace lockstep::capture
