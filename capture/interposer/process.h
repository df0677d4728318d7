#pragma once

#include "base/os/shared_library.h"
#include "capture/interposer/recording.h"

namespace lockstep::capture {

/// The interposer's state. It is made at the first CUDA call and never destroyed, because programs go on
/// calling the driver while they exit.
class Process {
 public:
  static Process& get() noexcept;

  /// The driver's function for a call; null if it has none.
  void* real(CallId id) noexcept;
  /// Supplies a function that the driver does not export, but hands out through cuGetProcAddress.
  void set_real(CallId id, void* function) noexcept { real_[id] = function; }
  cuda::CUresult result_of_missing_call() const;
  const cuda::Driver& driver() const { return driver_; }

  /// Null unless this process is recorded. The first call in a process, forked ones too, connects it.
  Channel* channel() noexcept;
  /// Valid only if channel() is not null.
  Recording& recording() { return link_.connection->recording; }
  /// Null in a forked child that has made no call.
  Recording* recording_if_any() { return link_.connection != nullptr ? &recording() : nullptr; }

 private:
  struct Connection {
    Connection(const cuda::Driver& driver, Lobby& lobby, const std::string& name, const Connection* earlier);

    const Connection* inherited;  ///< An ancestor's. A leak checker in the program finds them all by this.
    SharedMemory memory;
    Channel& channel = *static_cast<Channel*>(memory.data());
    Recording recording;
  };

  /// All zeros in a new process. A forked child leaves its parent's Connection alone, whose locks may be
  /// held.
  struct Link {
    std::atomic<bool> is_begun;
    std::atomic<bool> is_done;
    Connection* connection;
  };

  Process() noexcept;
  void connect() noexcept;

  std::optional<SharedLibrary> library_;
  cuda::Driver driver_;
  std::array<std::atomic<void*>, std::size(cuda::calls) + max_unknown_calls> real_{};
  std::optional<SharedMemory> lobby_;
  Link& link_;
  /// The connection of this process, or of the nearest ancestor that had one.
  const Connection* latest_ = nullptr;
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
