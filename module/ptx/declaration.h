#pragma once

// Declarations of variables, registers and parameters, and their initial values.

#include <functional>

#include "module/ptx/lexer.h"
#include "module/ptx/syntax.h"

namespace lockstep::module::ptx {

/// What the names of one statement share, as in `.global .align 8 .v2 .f32`.
struct Specifiers {
  Space space = Space::reg;
  Type type;
  uint32_t lanes = 1;
  uint32_t alignment = 0;  ///< 0 when none is given.
  bool managed = false;
};

/// One name with its dimensions, as in `table[4][]`.
struct Declarator {
  Token name;
  Variable variable;
  std::vector<uint64_t> dimensions;  ///< A vector's lanes come last. An open `[]`, only ever first, is 0.
  /// A `.hidden` parameter takes its room among the others, but a launch passes nothing for it.
  bool is_hidden = false;
};

std::optional<Space> find_space(const Token& token);
std::optional<Linkage> parse_linkage(Lexer& lexer);
/// Reads `.attribute(...)` if it is next, and says whether it holds `.managed`.
bool parse_attributes(Lexer& lexer);

bool at_specifiers(const Lexer& lexer);
Specifiers parse_specifiers(Lexer& lexer);
Declarator parse_declarator(Lexer& lexer, const Specifiers& specifiers);

/// Reads a list in parentheses, if one is next, and gives each parameter its offset.
std::vector<Declarator> parse_parameters(Lexer& lexer);

/// Reads what follows the `=`. `resolve` turns a name into a symbol, or throws. `budget` is how many
/// bytes of initial values the module may still have: nested braces can place values far apart.
void parse_initializer(Lexer& lexer, Declarator& declarator,
                       const std::function<Symbol(const Token&)>& resolve, uint64_t& budget);

}  // namespace lockstep::module::ptx
