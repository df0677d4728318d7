#pragma once

// PTX's constant expressions: those of C, over 64-bit integers and doubles.

#include "module/ptx/lexer.h"
#include "module/ptx/syntax.h"

namespace lockstep::module::ptx {

struct Constant {
  OperandKind kind = OperandKind::integer;  ///< integer, f32 or f64.
  uint64_t bits = 0;
  bool is_unsigned = false;

  bool is_integer() const { return kind == OperandKind::integer; }
  double to_double() const;
};

/// Whether the token is a name that the program declares, rather than part of an expression.
bool is_name(const Token& token);

Constant parse_constant(Lexer& lexer);
uint64_t parse_integer(Lexer& lexer);
/// The `<N>` after a name, if it is next.
std::optional<uint64_t> parse_count(Lexer& lexer);
/// The `+ N` or `- N` after a name; 0 when there is none.
uint64_t parse_offset(Lexer& lexer);

}  // namespace lockstep::module::ptx
