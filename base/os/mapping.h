#pragma once

// Address ranges, and the memory and semaphores that a program shares with the CPU driver.

#include <cstdint>
#include <optional>

namespace lockstep {

enum class PageAccess : uint8_t { none, read_write };

/// Takes `size` bytes of addresses, which use no memory until they are touched: exactly at `address`, or
/// anywhere if that is 0. Returns their start, or 0 on failure.
uint64_t map_addresses(uint64_t address, uint64_t size, PageAccess access);
void unmap_addresses(uint64_t start, uint64_t size);

/// Owns the system's handle of a file or a semaphore that the program has handed over.
class ExternalHandle {
 public:
  explicit ExternalHandle(intptr_t handle) : handle_(handle) {}
  ExternalHandle(const ExternalHandle&) = delete;
  ExternalHandle& operator=(const ExternalHandle&) = delete;
  ~ExternalHandle();

  /// The size of a file, without taking its handle over; nothing if the handle is not valid.
  static std::optional<uint64_t> size_of(intptr_t handle);
  /// Maps the start of the file, shared with whoever else maps it. Returns the address, or 0 on failure.
  uint64_t map(uint64_t size) const;

  /// These use it as a semaphore, and return false on failure.
  bool wait() const;
  bool signal() const;

 private:
  intptr_t handle_;
};

}  // namespace lockstep
