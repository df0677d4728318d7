#pragma once

#include "module/ptx/scope.h"

namespace lockstep::module::ptx {

/// Reads one instruction of `function`, from its guard to its semicolon.
Instruction parse_instruction(Lexer& lexer, FunctionScope& scope, const Function& function);

}  // namespace lockstep::module::ptx
