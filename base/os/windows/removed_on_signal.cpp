#include "base/os/removed_on_signal.h"

#include <mutex>
#include <utility>

#include "base/os/windows/system.h"

namespace lockstep {
namespace {

RemovedOnSignal* first = nullptr;
std::mutex list_mutex;

}  // namespace

// The console calls this on a thread of its own, for Ctrl-C, Ctrl-Break and a window that is closed.
void RemovedOnSignal::remove_all_and_die(int /*signal*/) {
  // The lock is never given back, so no other thread starts a file before the end.
  list_mutex.lock();
  std::error_code ignored;
  for (const RemovedOnSignal* item = first; item != nullptr; item = item->next_)
    remove_all(item->path_, ignored);
  windows::restore_console();
  windows::end_at_once(STATUS_CONTROL_C_EXIT);
}

void RemovedOnSignal::install() {
  const auto handler = [](DWORD event) -> BOOL {
    remove_all_and_die(static_cast<int>(event));
    return TRUE;
  };
  ::SetConsoleCtrlHandler(handler, TRUE);
}

RemovedOnSignal::RemovedOnSignal(const std::filesystem::path& path) : path_(std::filesystem::absolute(path)) {
  const std::lock_guard lock(list_mutex);
  next_ = std::exchange(first, this);
}

RemovedOnSignal::~RemovedOnSignal() {
  const std::lock_guard lock(list_mutex);
  RemovedOnSignal** link = &first;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

}  // namespace lockstep
