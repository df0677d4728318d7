#pragma once

// The memory that each recorded process shares with the recorder. Whatever the program has put there
// outlives it, so killing it loses nothing. Positions only grow; each ring takes them modulo its size.

#include <array>
#include <atomic>

#include "base/error.h"
#include "base/os/shared_memory.h"
#include "capture/auditor/interface.h"
#include "trace/page.h"

namespace lockstep::capture {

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

/// Where each process asks for a Channel of its own, at its first call.
struct Lobby {
  struct Request {
    /// The recorder sets `answered`, and the process sets all the others.
    enum class State : uint8_t { free, claimed, asked, answered };
    std::atomic<State> state;
    int process;
    uint64_t program;  ///< The program_id() of the process.
    char channel[64];  ///< The name of the shared memory, or empty if the recorder could not make it.
  };

  AuditReport audit;  ///< First, where the auditor expects it.
  Lifeline recorder;
  Doorbell doorbell;
  std::atomic<bool> closed;
  std::atomic<int> missed;  ///< A process that could not use the Channel that it was given.
  Request requests[64];
};

enum class Exit : uint8_t {
  none,
  orderly,      ///< The exit handlers ran.
  inside_call,  ///< They ran inside a call, as from a signal handler. Their calls were not recorded.
};

/// The rings between one process and the recorder. Construct it in zeroed memory as `new Channel`, without
/// `()`, so that the large arrays stay untouched until they are used.
struct Channel {
  static constexpr size_t call_slots = size_t{1} << 16;
  static constexpr size_t message_bytes = size_t{8} << 20;
  static constexpr size_t page_slots = 1024;

  /// First, so that it is aligned for the driver to register.
  uint8_t pages[page_slots][trace::page_size];

  // Written by the recorder.
  std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
  std::atomic<bool> closed;
  alignas(64) std::atomic<uint64_t> calls_read;
  std::atomic<uint64_t> message_bytes_read;
  std::atomic<uint64_t> pages_read;
  std::atomic<uint64_t> queries_answered;
  Note<size_t{1} << 20> settings;
  Note<size_t{16} << 20> answer;

  // Written by the program.
  alignas(64) Lobby* lobby;  ///< Where the program has it mapped.
  std::atomic<Exit> exit;
  std::atomic<int> exit_code;
  std::atomic<bool> stalled;        ///< A wait passed the time limit. Only the call log is sent now.
  std::atomic<bool> shares_memory;  ///< The last step may touch memory that the host can write too.
  /// While a step runs that must end within the time limit, a number that identifies it; otherwise 0.
  std::atomic<uint64_t> watched_step;
  char last_kernel[2048];
  std::atomic<bool> frame_end_matched;
  std::atomic<bool> kernel_matched;
  std::atomic<bool> holding_events;  ///< Events are queued in the program behind an unfinished copy.
  alignas(64) std::atomic<uint64_t> calls_written;
  alignas(64) std::atomic<uint64_t> message_bytes_written;
  ThreadSlot threads[1024];
  char unknown_names[max_unknown_calls][96];
  LoggedCall calls[call_slots];
  /// Encoded Messages, each after its size as a uint64_t.
  uint8_t messages[message_bytes];
};

}  // namespace lockstep::capture
