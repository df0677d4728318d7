#include "capture/interposer/process.h"

#include <unistd.h>

#include <cstdlib>

#include "cuda/workarounds.h"

namespace lockstep::capture {

Process& Process::get() noexcept {
  static auto* const process = new Process;  // NOLINT(bugprone-unhandled-exception-at-new)
  return *process;
}

Process::Process() noexcept {
  const char* driver_path = std::getenv(driver_variable);
  const char* channel_name = std::getenv(channel_variable);
  try {
    if (driver_path == nullptr) return;
    library_.emplace(driver_path);
    driver_ = cuda::with_workarounds(
        cuda::Driver::load([&](const char* symbol) { return library_->find(symbol); }));
    if (channel_name != nullptr) connect(channel_name);
  } catch (const std::exception&) {
    // With no recorder to tell, calls are only forwarded. The recorder reports that it saw none.
    memory_.reset();
  }
}

void Process::connect(const char* channel_name) {
  auto& shared =
      *static_cast<Channel*>(memory_.emplace(SharedMemory::open(channel_name, sizeof(Channel))).data());
  int nobody = 0;
  if (!shared.owner.compare_exchange_strong(nobody, ::getpid())) {
    shared.second_process = true;
    return memory_.reset();
  }
  recording_.emplace(driver_, shared);
  ::pthread_atfork(nullptr, nullptr, [] { get().is_forked_ = true; });
  std::atexit([] {
    Process& process = get();
    if (!process.is_forked_) process.channel()->owner_exited = true;
  });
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
  if (!memory_) return nullptr;
  auto* shared = static_cast<Channel*>(memory_->data());
  if (!is_forked_) return shared;
  shared->second_process = true;
  return nullptr;
}

}  // namespace lockstep::capture
