#pragma once

// The memory that the recorded program shares with the recorder. Whatever the program has put there
// outlives it, so killing it loses nothing. Positions only grow; each ring takes them modulo its size.

#include <array>
#include <atomic>

#include "base/error.h"
#include "base/shared_memory.h"
#include "trace/page.h"

namespace lockstep::capture {

/// The environment variables that lead the interposer to the real driver and to the Channel.
constexpr const char* driver_variable = "LOCKSTEP_DRIVER";
constexpr const char* channel_variable = "LOCKSTEP_CHANNEL";

/// An index into cuda::calls or, past its end, into Channel::unknown_names.
using CallId = uint32_t;

/// No call of the driver API takes more 64-bit words than this.
constexpr size_t max_arguments = 16;
using Arguments = std::array<uint64_t, max_arguments>;

constexpr size_t max_unknown_calls = 256;

struct LoggedCall {
  uint64_t number;  ///< From 1. Written last, through an atomic_ref.
  CallId id;
  uint32_t thread;
  uint64_t time_ns;
  int32_t result;
  uint64_t arguments[max_arguments];
};

struct alignas(64) ThreadSlot {
  std::atomic<CallId> in_flight;  ///< The id plus 1, or 0.
};

/// Encoded bytes that the recorder leaves for the program.
template <size_t Capacity>
struct Note {
  uint64_t size;
  uint8_t bytes[Capacity];

  void write(ByteView encoded) {
    if (encoded.size() > Capacity) fail("{} bytes are too many to hand to the program", encoded.size());
    size = encoded.size();
    std::memcpy(bytes, encoded.data(), size);
  }

  ByteView read() const { return {bytes, size}; }
};

/// Made in zeroed memory without `()`, so that the large arrays stay untouched until they are used.
struct Channel {
  static constexpr size_t call_slots = size_t{1} << 16;
  static constexpr size_t message_bytes = size_t{8} << 20;
  static constexpr size_t page_slots = 1024;

  /// First, so that it is aligned for the driver to register.
  uint8_t pages[page_slots][trace::page_size];

  // Written by the recorder.
  Lifeline recorder;
  Doorbell doorbell;
  std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
  std::atomic<bool> closed;
  alignas(64) std::atomic<uint64_t> calls_read;
  std::atomic<uint64_t> message_bytes_read;
  std::atomic<uint64_t> pages_read;
  std::atomic<uint64_t> queries_answered;
  Note<size_t{1} << 20> settings;
  Note<size_t{16} << 20> answer;

  // Written by the program.
  alignas(64) std::atomic<int> owner;  ///< The one process that is recorded.
  std::atomic<bool> owner_exited;      ///< It ran its exit handlers.
  std::atomic<bool> second_process;
  std::atomic<bool> frame_end_matched;
  std::atomic<bool> kernel_matched;
  std::atomic<bool> holding_events;  ///< Some wait in the program behind an unfinished copy.
  alignas(64) std::atomic<uint64_t> calls_written;
  alignas(64) std::atomic<uint64_t> message_bytes_written;
  ThreadSlot threads[1024];
  char unknown_names[max_unknown_calls][96];
  LoggedCall calls[call_slots];
  /// Each Message follows its size, a uint64_t.
  uint8_t messages[message_bytes];
};

}  // namespace lockstep::capture
