#pragma once

// Arguments and results travel through local memory, also those that are declared as registers.

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

/// Emits what a function does first: it reads its parameters that are registers.
void receive_parameters(Decoder& d);

/// The handler of a function that the driver provides, such as vprintf; null if there is none of that name
/// and type. The operation's immediate is the place of `site` in Program::calls, and its mode Space::generic.
Handler find_system_call(std::string_view name, const CallSite& site);

}  // namespace lockstep::engine::cpu
