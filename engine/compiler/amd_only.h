#pragma once

// What a source needs, and a compiler here lacks: AMD's builtins and assembly, and parts of HIP or of the
// standard library. That is no fault of the source.
//
// In PTX a need is an instruction, `lockstep_needs WHAT`, which takes the place of a function's body. So it
// is the optimiser that decides which kernels reach it.

#include <span>
#include <string>

#include "engine/compiler/compiler.h"
#include "engine/compiler/diagnostics.h"
#include "engine/compiler/tokens.h"

namespace lockstep::engine::compiler {

/// What is missing, if that is the cause of an error on a line with those tokens. Otherwise empty.
std::string need_behind(const Diagnostic& error, std::span<const Token> line, bool is_for_amd);

/// The missing library that the code names in `using namespace`, or nothing. Any unknown name may be from it.
std::string_view library_opened_by(std::span<const Token> code);

/// The statements that stand for a body with such a need.
std::string body_that_needs(const std::string& what);

/// Finds the kernels that reach a need or AMD's assembly, and turns those into traps so that the PTX loads.
Compiled with_needs_resolved(std::string_view ptx);

}  // namespace lockstep::engine::compiler
