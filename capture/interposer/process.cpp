#include "capture/interposer/process.h"

#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/os/this_process.h"
#include "cuda/workarounds.h"

namespace lockstep::capture {

Process& Process::get() noexcept {
  static auto* const process = new Process;  // NOLINT(bugprone-unhandled-exception-at-new)
  return *process;
}

Process::Process() noexcept : link_(*static_cast<Link*>(page_wiped_on_fork())) {
  const char* driver_path = std::getenv(LOCKSTEP_DRIVER_VARIABLE);
  const char* lobby_name = std::getenv(LOCKSTEP_CHANNEL_VARIABLE);
  try {
    if (driver_path == nullptr) return;
    library_.emplace(driver_path);
    driver_ = cuda::with_workarounds(
        cuda::Driver::load([&](const char* symbol) { return library_->find(symbol); }));
    if (lobby_name != nullptr) lobby_.emplace(SharedMemory::open(lobby_name, sizeof(Lobby)));
  } catch (const std::exception&) {
    // With no recorder to tell, calls are only forwarded. The recorder reports that it saw none.
    return;
  }
  // In a second linker namespace, only the first of these is run.
  std::atexit([] {
    if (Recording* recording = get().recording_if_any())
      recording->sender.channel().exit = is_inside_call() ? Exit::inside_call : Exit::orderly;
  });
  ::on_exit(
      [](int code, void*) {
        if (Recording* recording = get().recording_if_any())
          recording->sender.channel().exit_code = code & 0xff;
      },
      nullptr);
}

Process::Connection::Connection(const cuda::Driver& driver, Lobby& lobby, const std::string& name,
                                const Connection* earlier)
    : inherited(earlier), memory(SharedMemory::open(name, sizeof(Channel))), recording(driver, channel) {
  channel.lobby = &lobby;
  // A forked child holds the wrappers that its parent looked up.
  if (inherited != nullptr)
    std::memcpy(channel.unknown_names, inherited->channel.unknown_names, sizeof channel.unknown_names);
}

void Process::connect() noexcept {
  if (!lobby_) return;
  auto& lobby = *static_cast<Lobby*>(lobby_->data());
  try {
    const std::string name = ask_for_channel(lobby);
    if (name.empty()) return;
    latest_ = link_.connection = new Connection(driver_, lobby, name, latest_);
  } catch (const std::exception&) {
    lobby.missed = process_id();
  }
}

void* Process::real(CallId id) noexcept {
  void* function = real_[id].load(std::memory_order_relaxed);
  if (function == nullptr && library_ && id < std::size(cuda::calls)) {
    real_[id] = function = library_->find(cuda::calls[id].symbol);
  }
  return function;
}

cuda::CUresult Process::result_of_missing_call() const {
  return library_ ? cuda::CUDA_ERROR_NOT_SUPPORTED : cuda::CUDA_ERROR_STUB_LIBRARY;
}

Channel* Process::channel() noexcept {
  if (!link_.is_done && !link_.is_begun.exchange(true)) {
    connect();
    link_.is_done = true;
  }
  while (!link_.is_done) std::this_thread::sleep_for(std::chrono::microseconds(100));
  return link_.connection != nullptr ? &link_.connection->channel : nullptr;
}

}  // namespace lockstep::capture
