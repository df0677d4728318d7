#include "base/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace lockstep {
namespace {

void* map(int descriptor, size_t size) {
  void* data = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) fail("cannot map shared memory: {}", std::strerror(errno));
  return data;
}

}  // namespace

SharedMemory::SharedMemory(int descriptor, size_t size) : descriptor_(descriptor), size_(size) {
  if (descriptor < 0) fail("cannot open shared memory: {}", std::strerror(errno));
}

SharedMemory::SharedMemory(SharedMemory&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      size_(other.size_),
      data_(std::exchange(other.data_, nullptr)) {}

SharedMemory::~SharedMemory() {
  if (data_ != nullptr) ::munmap(data_, size_);
  if (descriptor_ >= 0) ::close(descriptor_);
}

SharedMemory SharedMemory::create(size_t size) {
  SharedMemory memory(::memfd_create("lockstep", MFD_CLOEXEC), size);
  if (::ftruncate(memory.descriptor_, static_cast<off_t>(size)) != 0) {
    fail("cannot make {} bytes of shared memory: {}", size, std::strerror(errno));
  }
  memory.data_ = map(memory.descriptor_, size);
  return memory;
}

SharedMemory SharedMemory::open(const std::string& name, size_t size) {
  SharedMemory memory(::open(name.c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY), size);
  struct stat status {};
  if (::fstat(memory.descriptor_, &status) != 0 || static_cast<size_t>(status.st_size) != size) {
    fail("{} is not the shared memory expected", name);
  }
  memory.data_ = map(memory.descriptor_, size);
  ::close(std::exchange(memory.descriptor_, -1));
  return memory;
}

std::string SharedMemory::name() const {
  // A path, unlike an inherited descriptor, survives launchers that close every descriptor.
  return fmt::format("/proc/{}/fd/{}", ::getpid(), descriptor_);
}

Doorbell::Doorbell() {
  ::sem_init(&semaphore_, 1, 0);
}

void Doorbell::ring() {
  int rings = 0;
  if (::sem_getvalue(&semaphore_, &rings) == 0 && rings <= 0) ::sem_post(&semaphore_);
}

void Doorbell::wait(std::chrono::microseconds limit) {
  const std::chrono::nanoseconds until = std::chrono::system_clock::now().time_since_epoch() + limit;
  const timespec deadline{until.count() / std::nano::den, until.count() % std::nano::den};
  ::sem_timedwait(&semaphore_, &deadline);
}

// The kernel releases a robust mutex whose owner dies.
Lifeline::Lifeline() {
  pthread_mutexattr_t attributes;
  ::pthread_mutexattr_init(&attributes);
  ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  ::pthread_mutex_init(&mutex_, &attributes);
  ::pthread_mutexattr_destroy(&attributes);
  ::pthread_mutex_lock(&mutex_);
}

Lifeline::~Lifeline() {
  ::pthread_mutex_unlock(&mutex_);
}

bool Lifeline::is_held() {
  const int result = ::pthread_mutex_trylock(&mutex_);
  if (result == 0 || result == EOWNERDEAD) ::pthread_mutex_unlock(&mutex_);
  return result == EBUSY;
}

}  // namespace lockstep
