#pragma once

// Memory that processes share, and the two objects that are placed in it to coordinate them.

#include <array>
#include <chrono>
#include <cstdint>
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
  /// What another process passes to open(). It is valid while the object that create() returned lives.
  const std::string& name() const { return name_; }

 private:
  explicit SharedMemory(size_t size) : size_(size) {}

  intptr_t handle_ = -1;  ///< Keeps the name valid, in the process that created the memory.
  std::string name_;
  size_t size_;
  void* data_ = nullptr;
};

// The first touch of shared memory costs many times what copying it does. These two hints pay for it early.

/// Has the system allocate and zero the pages. This is the costly part, and any process may do it for all.
void commit_pages(const void* start, size_t size);
/// Maps the pages into this process all at once, instead of one at each fault.
void map_pages(const void* start, size_t size);

/// Room for one of the system's synchronisation objects.
using SystemObject = std::array<uint64_t, 8>;

/// Lets one process sleep until another has work for it.
class Doorbell {
 public:
  Doorbell();
  Doorbell(const Doorbell&) = delete;

  void ring();
  /// Returns once the bell has rung since the last wait, or after `limit`.
  void wait(std::chrono::microseconds limit);

 private:
  SystemObject semaphore_;
};

/// Tells other processes when the thread that made it has destroyed it or died, even by SIGKILL.
class Lifeline {
 public:
  Lifeline();
  Lifeline(const Lifeline&) = delete;
  ~Lifeline();

  bool is_held();

 private:
  SystemObject mutex_;
};

}  // namespace lockstep
