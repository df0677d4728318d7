#pragma once

#include <vector>

#include "module/ptx/syntax.h"

namespace lockstep::engine::cpu {

/// Whether the next instruction in the text can follow this one.
bool falls_through(const module::ptx::Instruction& instruction);

/// The order in which to lay out a function's instructions, its body's size standing for the final return.
///
/// A warp runs its earliest lanes first. With a place where branches join behind all of them, and what
/// follows a loop behind all of the loop, lanes therefore meet again where the hardware's do. Compilers do
/// not keep that order: they move rarely used code to the end.
std::vector<uint32_t> order_code(const module::ptx::Function& function);

}  // namespace lockstep::engine::cpu
