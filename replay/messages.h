#pragma once

// What a worker tells the process that supervises it.

#include <variant>

#include "engine/engine.h"
#include "replay/memory/relocation.h"
#include "replay/native/perturber.h"
#include "replay/output_sink.h"
#include "replay/result.h"

namespace lockstep::replay {
namespace message {

/// The engine is up. It comes again at the end, when a shim has found out what its library lacks.
struct EngineStarted {
  engine::Description engine;
};

// The next three announce work that may crash or hang, so that the supervisor knows what to blame.

struct LoadingNative {
  std::string file;
};

/// The engine's library is about to work on a recorded module.
struct Compiling {
  trace::ModuleId module = 0;
};

struct Executing {
  compare::StepResult step;
  bool selected = true;
  std::string doubt;  ///< Why a fault could not be blamed on the step; empty if it could.
  Moves moves;        ///< Those that the worker has not told of yet.
  /// False if relocation has touched nothing that the step can be given, as when only variables have moved
  /// and no word points to one.
  bool meets_moves = false;
};

/// Ends LoadingNative or Compiling.
struct Loaded {
  std::string refusal;  ///< Why the native file cannot be used; empty if it can.
};

/// Ends Executing: the engine is done with the step, and comparing begins.
struct Executed {};

/// For the OutputSink.
struct Page {
  Bytes bytes;
};

struct StepDone {
  compare::StepResult step;
  bool selected = true;
  uint64_t moved = 0;
  Reads pages;  ///< Since the last StepDone.
  std::optional<StepOutput> output;
  Sensitivity sensitivity;
  bool on_host = false;           ///< A port that ran on the host, and not on the engine's device.
  std::vector<uint64_t> vouched;  ///< See Executor::take_vouched().
};

/// A step that was not selected may read what a native engine leaves out.
struct UnjudgedReader {
  std::string reason;
};

/// A native engine could not do a run of skipped steps, which was to build up its history.
struct WarmUpFailed {
  compare::StepResult step;
};

/// A worker's last message.
struct Ended {
  enum class Cause : uint8_t {
    finished,
    fault,         ///< The step that was executing faulted.
    own_error,     ///< Lockstep is about to abort over an error of its own.
    cannot_go_on,  ///< No later step can be checked.
    no_engine,
    damaged_trace,
  };

  Cause cause = Cause::finished;
  std::string reason;
};

}  // namespace message

using Message =
    std::variant<message::EngineStarted, message::LoadingNative, message::Compiling, message::Executing,
                 message::Loaded, message::Executed, message::Page, message::StepDone,
                 message::UnjudgedReader, message::WarmUpFailed, message::Ended>;

}  // namespace lockstep::replay
