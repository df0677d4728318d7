#include "base/os/this_process.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>
#include <new>
#include <thread>

#include "base/hash.h"

namespace lockstep {

std::filesystem::path program_path() {
  if (::getauxval(AT_BASE) == 0) {
    // The process was started as `ld.so PROGRAM`. The program is the file that holds its headers.
    const uint64_t headers = ::getauxval(AT_PHDR);
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      const bool ends_after = std::stoull(line.substr(line.find('-') + 1), nullptr, 16) > headers;
      if (ends_after && line.find('/') != std::string::npos) return line.substr(line.find('/'));
    }
  }
  return std::filesystem::read_symlink("/proc/self/exe");
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int process_id() {
  std::array<char, 16> link{};
  if (::readlink("/proc/self", link.data(), link.size() - 1) <= 0) return ::getpid();
  return static_cast<int>(std::strtol(link.data(), nullptr, 10));
}

uint64_t program_id() {
  // Hashed, because the stack protector takes its secret from these bytes.
  return std::hash<Hash>()(hash128({reinterpret_cast<const uint8_t*>(::getauxval(AT_RANDOM)), 16}));
}

void* page_wiped_on_fork() {
  constexpr size_t size = 4096;
  static void* const page = [] {
    void* mapped = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc();
    // A handler is second best: it misses a fork through another linker namespace's C library.
    if (::madvise(mapped, size, MADV_WIPEONFORK) != 0)
      ::pthread_atfork(nullptr, nullptr, [] { std::memset(page, 0, size); });
    return mapped;
  }();
  return page;
}

void run_detached(std::function<void()> work) {
  sigset_t all;
  sigset_t old;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &old);
  const auto restore = [](const sigset_t* mask) { ::pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<const sigset_t, decltype(restore)> restorer(&old, restore);
  std::thread(std::move(work)).detach();
}

void at_thread_exit(void (*clean_up)()) {
  // The key is deleted when this library is unloaded, so that no thread calls into it afterwards.
  static const struct Key {
    Key() {
      ::pthread_key_create(&value, [](void* function) { reinterpret_cast<void (*)()>(function)(); });
    }
    ~Key() { ::pthread_key_delete(value); }
    pthread_key_t value{};
  } key;
  ::pthread_setspecific(key.value, reinterpret_cast<void*>(clean_up));
}

}  // namespace lockstep
