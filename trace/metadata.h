#pragma once

// What a trace says about the run, apart from its events.

#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/range.h"

namespace lockstep::trace {

/// How much of the expected output a trace stores.
enum class Goldens : uint8_t {
  steps,      ///< The pages that every step wrote.
  hashes,     ///< Only the hashes of those pages.
  readbacks,  ///< Only what the program uploaded and read back.
};

const char* to_string(Goldens goldens);

/// What the recorder hashed after each step.
enum class Sweep : uint8_t {
  all,
  reachable,  ///< What its parameters lead to. A change elsewhere is found later and becomes a BlindSpot.
};

const char* to_string(Sweep sweep);

/// Known before the program starts.
struct Header {
  std::string recorder;  ///< The version of Lockstep.
  int64_t started = 0;   ///< Unix time.
  std::vector<std::string> command;
  std::vector<std::string> environment;  ///< NAME=VALUE, of allow-listed names only.
  Goldens goldens = Goldens::steps;
  Range frames;
  std::string frame_end;      ///< A kernel pattern, or empty.
  std::string kernel;         ///< The KernelFilter in words, or empty.
  bool knows_writes = false;  ///< The events say which bytes are unwritten.
  Bytes outline;              ///< In an extract: the outline of its source; see trace/outline.h.
  Sweep sweep = Sweep::all;
  bool saved = false;  ///< `replay --save` wrote it.
};

enum class Origin : uint8_t { other, nvidia, cpu };

const char* to_string(Origin origin);

/// What computed the goldens.
struct Device {
  Origin origin = Origin::other;
  std::string name;
  std::string architecture;  ///< As in "sm_90".
  std::string driver;        ///< As in "CUDA 13.0".
  uint64_t memory = 0;

  friend bool operator==(const Device&, const Device&) = default;
};

/// One call of the driver API.
struct Call {
  std::string name;
  uint32_t thread = 0;
  uint64_t time_ns = 0;  ///< Since the recording began.
  int32_t result = 0;
  std::vector<uint64_t> arguments;  ///< As passed: pointers are not followed.
};

struct Ending {
  bool complete = false;  ///< The program exited by itself and all that it did was recorded.
  int32_t exit_code = 0;  ///< 128 + the signal, if one killed it.
  std::string reason;     ///< Why it is not complete.
  std::vector<std::string> calls_in_flight;

  friend bool operator==(const Ending&, const Ending&) = default;
};

struct Totals {
  uint64_t calls = 0;
  uint64_t steps = 0;
  uint64_t launches = 0;
  uint64_t frames = 0;  ///< Frames that have a recorded step.
  uint64_t resources = 0;
  uint64_t modules = 0;
  uint64_t kernels = 0;
  uint64_t pages = 0;
  std::vector<std::string> unmodelled;  ///< The distinct names in UnmodelledCall and BlindSpot events.

  friend bool operator==(const Totals&, const Totals&) = default;
};

}  // namespace lockstep::trace
