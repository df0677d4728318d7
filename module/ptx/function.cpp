#include "module/ptx/function.h"

#include <algorithm>

#include "module/ptx/constant.h"

namespace lockstep::module::ptx {
namespace {

template <class T>
uint32_t next_index(const std::vector<T>& list) {
  return static_cast<uint32_t>(list.size());
}

std::vector<Variable> variables_of(const std::vector<Declarator>& declarators) {
  std::vector<Variable> variables;
  variables.reserve(declarators.size());
  for (const Declarator& declarator : declarators) variables.push_back(declarator.variable);
  return variables;
}

std::vector<Directive> parse_directives(Lexer& lexer) {
  static constexpr std::string_view names[] = {".maxnreg",         ".maxntid",        ".reqntid",
                                               ".minnctapersm",    ".maxnctapersm",   ".reqnctapercluster",
                                               ".explicitcluster", ".maxclusterrank", ".blocksareclusters",
                                               ".noreturn",        ".abi_preserve",   ".abi_preserve_control",
                                               ".local_maxnreg"};
  std::vector<Directive> directives;
  while (true) {
    if (lexer.at(".pragma") && skip_annotation(lexer)) continue;
    if (std::ranges::find(names, lexer.peek().text) == std::end(names)) return directives;
    Directive& directive = directives.emplace_back(Directive{std::string(lexer.take().text.substr(1))});
    if (!lexer.at(TokenKind::integer) && !lexer.at("WARP_SZ")) continue;
    do {
      directive.values.push_back(parse_integer(lexer));
    } while (lexer.accept(","));
  }
}

class BodyParser {
 public:
  BodyParser(Lexer& lexer, ModuleScope& outer, Function& function)
      : lexer_(lexer), outer_(outer), function_(function), scope_(outer, function) {}

  void parse(const std::vector<Declarator>& results, const std::vector<Declarator>& parameters,
             std::vector<Declarator> hidden) {
    scope_.open();
    for (Declarator& unset : hidden) declare_variable(unset);
    declare_formals(results, function_.results, SymbolKind::result);
    declare_formals(parameters, function_.parameters, SymbolKind::parameter);
    parse_block();
    scope_.close();
  }

 private:
  void declare_formals(const std::vector<Declarator>& declarators, std::vector<Variable>& formals,
                       SymbolKind kind) {
    for (uint32_t i = 0; i < formals.size(); ++i) {
      const Token& name = declarators[i].name;
      if (formals[i].space == Space::param) {
        scope_.declare(name, {kind, i});
        continue;
      }
      if (function_.is_kernel) {
        fail_at(name, "{} must be in the .param space", quote(name));
      }
      const auto lanes = static_cast<uint32_t>(formals[i].size / formals[i].type.bytes);
      scope_.declare_registers(name, formals[i].type, lanes, std::nullopt);
      const Operand declared = *scope_.find(name.text);
      formals[i].reg = lanes == 1 ? declared.reg : declared.elements[0].reg;
    }
  }

  void parse_block() {
    const Lexer::Nesting nesting(lexer_);
    lexer_.expect("{");
    scope_.open();
    while (!lexer_.accept("}")) parse_statement();
    scope_.close();
  }

  void parse_statement() {
    if (lexer_.at("{")) {
      parse_block();
    } else if (lexer_.at(TokenKind::dotted)) {
      if (!skip_annotation(lexer_)) parse_declaration();
    } else if (lexer_.at(TokenKind::word) && lexer_.peek_second().text == ":") {
      parse_label();
    } else if (!lexer_.accept(";")) {
      function_.body.push_back(parse_instruction(lexer_, scope_, function_));
    }
  }

  void parse_declaration() {
    const Linkage linkage = parse_linkage(lexer_).value_or(Linkage::internal);
    if (lexer_.at(".func")) return parse_function(lexer_, outer_, linkage);
    const Specifiers specifiers = parse_specifiers(lexer_);
    do {
      if (specifiers.space == Space::reg) {
        const Token name = parse_declarator(lexer_, specifiers).name;
        scope_.declare_registers(name, specifiers.type, specifiers.lanes, parse_count(lexer_));
        continue;
      }
      for (Declarator& declarator : outer_.parse_declarators(lexer_, specifiers, linkage))
        declare_variable(declarator);
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void declare_variable(Declarator& declarator) {
    const Space space = declarator.variable.space;
    const bool is_static = space == Space::global || space == Space::constant;
    std::vector<Variable>& list = is_static ? outer_.module().variables : function_.variables;
    scope_.declare(declarator.name,
                   {is_static ? SymbolKind::module_variable : SymbolKind::variable, next_index(list)});
    const auto resolve = [&](const Token& name) {
      const std::optional<Operand> found = scope_.find(name.text);
      if (!found || found->kind != OperandKind::symbol ||
          (found->symbol.kind != SymbolKind::module_variable && found->symbol.kind != SymbolKind::function)) {
        fail_at(name, "{} has no fixed address", quote(name));
      }
      return found->symbol;
    };
    if (lexer_.accept("=")) parse_initializer(lexer_, declarator, resolve, outer_.initial_bytes_left());
    list.push_back(std::move(declarator.variable));
  }

  void parse_label() {
    const Token name = lexer_.take();
    lexer_.expect(":");
    Targets targets;
    if (lexer_.accept(".callprototype")) {
      targets.results = variables_of(parse_parameters(lexer_));
      lexer_.expect("_");
      targets.parameters = variables_of(parse_parameters(lexer_));
      parse_directives(lexer_);
    } else if (lexer_.at(".calltargets") || lexer_.at(".branchtargets")) {
      targets.kind = lexer_.take().text == ".calltargets" ? Targets::Kind::calls : Targets::Kind::branches;
      do {
        for (const Token& target : outer_.parse_numbered(lexer_, lexer_.expect(TokenKind::word, "a name")))
          targets.symbols.push_back(find_target(target, targets.kind));
      } while (lexer_.accept(","));
    } else {
      scope_.declare_label(name, {SymbolKind::label, next_index(function_.labels)});
      function_.labels.push_back({std::string(name.text), next_index(function_.body)});
      return;
    }
    lexer_.expect(";");
    scope_.declare_label(name, {SymbolKind::targets, next_index(function_.targets)});
    function_.targets.push_back(std::move(targets));
  }

  Symbol find_target(const Token& name, Targets::Kind kind) {
    if (kind == Targets::Kind::branches) return scope_.refer_to_label(name);
    const Symbol symbol = outer_.resolve(name);
    if (symbol.kind != SymbolKind::function) fail_at(name, "{} is not a function", quote(name));
    return symbol;
  }

  Lexer& lexer_;
  ModuleScope& outer_;
  Function& function_;
  FunctionScope scope_;
};

void skip_position(Lexer& lexer) {
  for (int i = 0; i < 3; ++i) lexer.expect(TokenKind::integer, "a file, a line and a column");
}

}  // namespace

bool skip_annotation(Lexer& lexer) {
  if (lexer.accept(".pragma")) {
    do {
      lexer.expect(TokenKind::string, "a string");
    } while (lexer.accept(","));
    lexer.expect(";");
  } else if (lexer.accept(".target")) {
    do {
      lexer.expect(TokenKind::word, "a target");
    } while (lexer.accept(","));
  } else if (lexer.accept(".file")) {
    lexer.expect(TokenKind::integer, "a file number");
    lexer.expect(TokenKind::string, "a file name");
    while (lexer.accept(",")) lexer.expect(TokenKind::integer, "a time or a size");
  } else if (lexer.accept(".loc")) {
    skip_position(lexer);
    if (!lexer.accept(",")) return true;
    lexer.expect("function_name");
    if (!lexer.accept(".debug_str")) lexer.expect(TokenKind::word, "a label");
    parse_offset(lexer);
    lexer.expect(",");
    lexer.expect("inlined_at");
    skip_position(lexer);
  } else {
    return false;
  }
  return true;
}

void parse_function(Lexer& lexer, ModuleScope& scope, Linkage linkage) {
  Function function{.is_kernel = lexer.take().text == ".entry", .linkage = linkage};
  parse_attributes(lexer);
  const auto results = function.is_kernel ? std::vector<Declarator>{} : parse_parameters(lexer);
  const Token name = lexer.expect(TokenKind::word, "a function's name");
  std::vector<Declarator> parameters;
  std::vector<Declarator> hidden;
  for (Declarator& parameter : parse_parameters(lexer))
    (parameter.is_hidden ? hidden : parameters).push_back(std::move(parameter));
  function.name = name.text;
  function.line = name.line;
  function.results = variables_of(results);
  function.parameters = variables_of(parameters);
  if (!parameters.empty()) {
    const Variable& last = function.parameters.back();
    function.parameter_bytes = last.offset + static_cast<uint32_t>(last.size);
  }
  function.directives = parse_directives(lexer);
  function.defined = lexer.at("{");

  // Declared before its body is read, so that it can call itself.
  const Symbol symbol = scope.declare(name, function);
  // A device function's declaration needs no semicolon.
  if (!function.defined && function.is_kernel) lexer.expect(";");
  if (!function.defined) return;
  BodyParser(lexer, scope, function).parse(results, parameters, std::move(hidden));
  scope.module().functions[symbol.index] = std::move(function);
}

}  // namespace lockstep::module::ptx
