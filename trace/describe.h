#pragma once

// The words in which messages, reports and dumps speak of a trace's contents.

#include "trace/metadata.h"
#include "trace/state.h"

namespace lockstep::trace {

/// As in "buffer 2 (4096 bytes)", "array 4 (256x144 rgba16f)" or "variable 1 (weights)".
std::string describe(const Resource& resource);

/// "launch", "upload", "readback", "copy", "fill", or the name of an unmodelled call.
std::string operation_name(const Operation& operation);

bool is_readback(const Operation& operation);

/// As in `, in "epoch 1 / forward"`; empty for a step with no label.
std::string describe_label(const std::string& label);

/// Says why no step after the blind spot can be checked.
std::string explain(const BlindSpot& spot);

/// What a line says of a launch, in place of the whole demangled name and the parameters' bytes.
struct LaunchWords {
  std::string kernel;
  std::string parameters;
};

/// One line. `state` is the state just before the event.
std::string describe(const Event& event, const State& state, const std::optional<LaunchWords>& words = {});
/// As in "grid 4x2x1 block 64x1x1 shared 0".
std::string describe_geometry(const Launch& launch);
std::string describe(const Call& call);

std::string to_hex(ByteView bytes);

}  // namespace lockstep::trace
