#include "base/os/removed_on_signal.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <thread>
#include <utility>

namespace lockstep {
namespace {

RemovedOnSignal* first = nullptr;
std::atomic_flag is_locked;

/// Holds the list. No signal reaches this thread meanwhile, so a handler can wait for the lock.
class ListLock {
 public:
  ListLock() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &earlier_);
    while (is_locked.test_and_set()) std::this_thread::yield();
  }
  ListLock(const ListLock&) = delete;
  ListLock& operator=(const ListLock&) = delete;
  ~ListLock() {
    is_locked.clear();
    ::pthread_sigmask(SIG_SETMASK, &earlier_, nullptr);
  }

 private:
  sigset_t earlier_{};
};

/// With system calls only, as a handler must.
void remove_path(const char* path) {
  if (::unlink(path) == 0) return;
  const int folder = ::open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 4096> entries{};
  for (ssize_t size = 0; (size = ::getdents64(folder, entries.data(), entries.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      ::unlinkat(folder, entry->d_name, 0);
      at += entry->d_reclen;
    }
  }
  ::close(folder);
  ::rmdir(path);
}

}  // namespace

void RemovedOnSignal::remove_all_and_die(int signal) {
  // The lock is never given back, so no other thread starts a file before the end.
  while (is_locked.test_and_set()) {
  }
  for (const RemovedOnSignal* item = first; item != nullptr; item = item->next_)
    remove_path(item->path_.c_str());
  ::signal(signal, SIG_DFL);
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, signal);
  ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  ::raise(signal);
  ::_exit(128 + signal);  // The first process of a container does not die of its own signal.
}

void RemovedOnSignal::install() {
  struct sigaction action {};
  action.sa_handler = remove_all_and_die;
  ::sigfillset(&action.sa_mask);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU}) {
    struct sigaction earlier {};
    ::sigaction(signal, nullptr, &earlier);
    if (earlier.sa_handler == SIG_DFL) ::sigaction(signal, &action, nullptr);
  }
}

RemovedOnSignal::RemovedOnSignal(const std::filesystem::path& path) : path_(std::filesystem::absolute(path)) {
  const ListLock lock;
  next_ = std::exchange(first, this);
}

RemovedOnSignal::~RemovedOnSignal() {
  const ListLock lock;
  RemovedOnSignal** link = &first;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

}  // namespace lockstep
