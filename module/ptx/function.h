#pragma once

#include "module/ptx/scope.h"

namespace lockstep::module::ptx {

/// Reads a declaration or a definition, from its `.entry` or `.func`, into the module.
void parse_function(Lexer& lexer, ModuleScope& scope, Linkage linkage);

/// Reads one instruction of `function`, from its guard to its semicolon.
Instruction parse_instruction(Lexer& lexer, FunctionScope& scope, const Function& function);

/// Reads a `.pragma`, `.file`, `.loc` or further `.target` if one is next. None of them changes what code
/// computes.
bool skip_annotation(Lexer& lexer);

}  // namespace lockstep::module::ptx
