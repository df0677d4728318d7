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

/// One line. `state` is the state just before the event.
std::string describe(const Event& event, const State& state);
std::string describe(const Call& call);

std::string to_hex(ByteView bytes);

}  // namespace lockstep::trace
