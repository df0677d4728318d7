#include "base/os/shared_memory.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "base/error.h"

namespace lockstep {
namespace {

constexpr std::string_view segment_prefix = "shm:";

void* map(int descriptor, size_t size) {
  void* data = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) fail("cannot map shared memory: {}", std::strerror(errno));
  return data;
}

// Linux has had these since 5.14, and refuses them before. Older C libraries lack their names.
constexpr int populate_for_reading = 22;
constexpr int populate_for_writing = 23;

void advise(const void* start, size_t size, int advice) {
  const size_t before = reinterpret_cast<uintptr_t>(start) % static_cast<size_t>(::getpagesize());
  ::madvise(const_cast<char*>(static_cast<const char*>(start)) - before, before + size, advice);
}

/// Maps System V's shared memory.
void* attach(int segment, size_t size, bool is_new) {
  shmid_ds facts{};
  if (::shmctl(segment, IPC_STAT, &facts) != 0 || facts.shm_segsz != size)
    fail("cannot get {} bytes of shared memory", size);
  void* data = ::shmat(segment, nullptr, 0);
  const int error = errno;
  // It now lasts as long as anybody has it mapped, and Linux still lets others attach.
  if (is_new) ::shmctl(segment, IPC_RMID, nullptr);
  if (data == MAP_FAILED) fail("cannot map shared memory: {}", std::strerror(error));
  return data;
}

int opened(int descriptor) {
  if (descriptor < 0) fail("cannot open shared memory: {}", std::strerror(errno));
  return descriptor;
}

template <class Native>
Native* as(SystemObject& room) {
  static_assert(sizeof(Native) <= sizeof room && alignof(Native) <= alignof(SystemObject));
  return reinterpret_cast<Native*>(room.data());
}

}  // namespace

SharedMemory::SharedMemory(SharedMemory&& other) noexcept
    : handle_(std::exchange(other.handle_, -1)),
      name_(std::move(other.name_)),
      size_(other.size_),
      data_(std::exchange(other.data_, nullptr)) {}

SharedMemory::~SharedMemory() {
  if (data_ != nullptr) ::munmap(data_, size_);
  if (handle_ >= 0) ::close(static_cast<int>(handle_));
}

SharedMemory SharedMemory::create(size_t size) {
  SharedMemory memory(size);
  // The limit on a file's size binds a memory file too.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
    const int segment = ::shmget(IPC_PRIVATE, size, SHM_NORESERVE | 0600);
    memory.data_ = attach(segment, size, true);
    memory.name_ = fmt::format("{}{}", segment_prefix, segment);
    return memory;
  }
  const int descriptor = opened(::memfd_create("lockstep", MFD_CLOEXEC));
  memory.handle_ = descriptor;
  if (::ftruncate(descriptor, static_cast<off_t>(size)) != 0)
    fail("cannot make {} bytes of shared memory: {}", size, std::strerror(errno));
  memory.data_ = map(descriptor, size);
  // A path, unlike an inherited descriptor, survives launchers that close every descriptor.
  memory.name_ = fmt::format("/proc/{}/fd/{}", ::getpid(), descriptor);
  return memory;
}

SharedMemory SharedMemory::open(const std::string& name, size_t size) {
  SharedMemory memory(size);
  if (name.starts_with(segment_prefix)) {
    memory.data_ =
        attach(static_cast<int>(std::strtol(&name[segment_prefix.size()], nullptr, 10)), size, false);
    return memory;
  }
  const int descriptor = opened(::open(name.c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY));
  memory.handle_ = descriptor;  // So that a failure closes it.
  struct stat status {};
  if (::fstat(descriptor, &status) != 0 || static_cast<size_t>(status.st_size) != size)
    fail("{} is not the shared memory expected", name);
  memory.data_ = map(descriptor, size);
  ::close(static_cast<int>(std::exchange(memory.handle_, -1)));
  return memory;
}

void commit_pages(const void* start, size_t size) {
  advise(start, size, populate_for_writing);
}

void map_pages(const void* start, size_t size) {
  // Only reading maps a page's neighbours with it. In shared memory they are writable all the same.
  advise(start, size, populate_for_reading);
}

Doorbell::Doorbell() {
  ::sem_init(as<sem_t>(semaphore_), 1, 0);
}

void Doorbell::ring() {
  int rings = 0;
  if (::sem_getvalue(as<sem_t>(semaphore_), &rings) == 0 && rings <= 0) ::sem_post(as<sem_t>(semaphore_));
}

void Doorbell::wait(std::chrono::microseconds limit) {
  const std::chrono::nanoseconds until = std::chrono::system_clock::now().time_since_epoch() + limit;
  const timespec deadline{until.count() / std::nano::den, until.count() % std::nano::den};
  ::sem_timedwait(as<sem_t>(semaphore_), &deadline);
}

// The kernel releases a robust mutex whose owner dies.
Lifeline::Lifeline() {
  pthread_mutexattr_t attributes;
  ::pthread_mutexattr_init(&attributes);
  ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  ::pthread_mutex_init(as<pthread_mutex_t>(mutex_), &attributes);
  ::pthread_mutexattr_destroy(&attributes);
  ::pthread_mutex_lock(as<pthread_mutex_t>(mutex_));
}

Lifeline::~Lifeline() {
  ::pthread_mutex_unlock(as<pthread_mutex_t>(mutex_));
}

bool Lifeline::is_held() {
  const int result = ::pthread_mutex_trylock(as<pthread_mutex_t>(mutex_));
  if (result == 0 || result == EOWNERDEAD) ::pthread_mutex_unlock(as<pthread_mutex_t>(mutex_));
  return result == EBUSY;
}

}  // namespace lockstep
