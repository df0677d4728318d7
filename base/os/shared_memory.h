#pragma once

// Memory that processes share, and the two objects that are placed in it to coordinate them.

#include <pthread.h>
#include <semaphore.h>

#include <chrono>
#include <string>

namespace lockstep {

class SharedMemory {
 public:
  /// Zeroed. Pages take no room until they are touched.
  static SharedMemory create(size_t size);
  /// Maps what another process created. Throws an Error if that is gone or has another size.
  static SharedMemory open(const std::string& name, size_t size);

  SharedMemory(SharedMemory&& other) noexcept;
  SharedMemory& operator=(SharedMemory&&) = delete;
  ~SharedMemory();

  void* data() const { return data_; }
  /// For open(), while the object that create() returned lives.
  std::string name() const;

 private:
  explicit SharedMemory(size_t size) : size_(size) {}
  SharedMemory(int descriptor, size_t size);
  void attach(int segment);

  int descriptor_ = -1;
  int segment_ = -1;  ///< System V's, in place of a descriptor.
  size_t size_;
  void* data_ = nullptr;
};

// The first touch of shared memory costs many times what copying it does. These two hints split that cost.

/// Has the system find and zero the pages of a range. That is the larger share, and any process can bear it.
void commit_pages(const void* start, size_t size);
/// Maps them into this process all at once, instead of one at each fault.
void map_pages(const void* start, size_t size);

/// Wakes a process that has nothing to do.
class Doorbell {
 public:
  Doorbell();
  Doorbell(const Doorbell&) = delete;

  void ring();
  /// Returns once the bell has rung since the last wait, or after `limit`.
  void wait(std::chrono::microseconds limit);

 private:
  sem_t semaphore_;
};

/// Tells other processes when the thread that made it has destroyed it or died, even by SIGKILL.
class Lifeline {
 public:
  Lifeline();
  Lifeline(const Lifeline&) = delete;
  ~Lifeline();

  bool is_held();

 private:
  pthread_mutex_t mutex_;
};

}  // namespace lockstep
