#pragma once

// What a worker tells the process that supervises it.

#include "compare/result.h"
#include "engine/engine.h"
#include "replay/output_sink.h"

namespace lockstep::replay {

struct Message {
  enum class Kind : uint8_t {
    started,         ///< The engine is up: `engine`. It may come again, with more.
    loading,         ///< Before the first step: the native file `text` is about to be loaded.
    compiling,       ///< The library is about to work on the recorded `module`.
    loaded,          ///< Either is over, and `text` is why the file cannot be used, if so.
    aborting,        ///< The library is about to end the worker over an error of its own: `text`.
    executing,       ///< `step` is about to run, and `text` is why it could not be blamed for a fault.
    executed,        ///< The engine is done with it, and comparing begins.
    page,            ///< For a sink: `page`.
    result,          ///< A step is done: `step`, `moved`, `pages`, `output`.
    warm_up_failed,  ///< A native engine could not do a run that is skipped: `step`.
    fault,           ///< The step that was executing faulted: `text`. The worker ends.
    stopped,         ///< No later step can be checked: `text`. The worker ends.
    unavailable,     ///< The engine is not there: `text`. The worker ends.
    error,           ///< The trace cannot be read: `text`. The worker ends.
    finished,
  };

  Kind kind = Kind::finished;
  std::string text;
  compare::StepResult step;
  trace::ModuleId module = 0;
  bool selected = true;
  uint64_t moved = 0;
  compare::Reads pages;  ///< Since the last result.
  engine::Description engine;
  Bytes page;
  std::optional<StepOutput> output;
};

Bytes encode(const Message& message);
Message decode_message(ByteView bytes);

}  // namespace lockstep::replay
