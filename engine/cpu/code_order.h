#pragma once

#include <vector>

#include "module/ptx/syntax.h"

namespace lockstep::engine::cpu {

/// Whether the next instruction in the text can follow this one.
bool falls_through(const module::ptx::Instruction& instruction);

/// The order in which to lay out a function's instructions, as indices. body.size() means the final return.
///
/// A warp runs its earliest lanes first. This order puts each join after all of its branches, and a loop's
/// exit after the whole loop, so diverged lanes meet again where they do on the hardware. The PTX's own order
/// will not do, since compilers move rarely used code to the end.
std::vector<uint32_t> order_code(const module::ptx::Function& function);

}  // namespace lockstep::engine::cpu
