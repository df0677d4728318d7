#pragma once

// One instruction as a kernel of its own, with the inputs that it had.

#include "base/output/output_file.h"
#include "tools/explain/log.h"
#include "tools/explain/stage.h"

namespace lockstep::explainer {

/// A kernel with one parameter, a buffer that holds its inputs and takes its results.
struct Isolated {
  std::string ptx;
  uint32_t threads = 1;
  Bytes before;
  Bytes expected;  ///< What cpu leaves in the buffer.

  // Of the thread that stands for the event.
  std::vector<Value> inputs;
  /// Each result, and last any memory that the instruction may write, with its offset in the buffer.
  std::vector<std::pair<Value, uint64_t>> outputs;
};

/// Nothing if the instruction needs more than registers and plain memory.
std::optional<Isolated> isolate(const Log& log, EventId id);

/// Publishes a trace of its one launch, with goldens from cpu.
void write_trace(const Isolated& kernel, OutputFile& file);
/// Whether write_trace() wrote that trace.
bool is_isolated(const trace::Header& header);

/// A kernel whose output the engine gets wrong.
struct Miscompiled {
  Isolated kernel;
  Value expected;
  Value actual;
};

/// Replays the kernel's trace on the engine of `setup`. Nothing unless a result is wrong for that event.
std::optional<Miscompiled> try_alone(Isolated kernel, const Log& log, EventId id, Stage::Setup setup);

}  // namespace lockstep::explainer
