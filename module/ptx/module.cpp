#include <charconv>

#include "module/ptx/function.h"

namespace lockstep::module::ptx {
namespace {

/// The last whose grammar the parser was held against. In a later one, what looks malformed may be valid.
constexpr uint32_t newest_version = 90;

void parse_header(Lexer& lexer, Module& module) {
  lexer.expect(".version");
  const Token version = lexer.expect(TokenKind::f64, "a version such as 8.7");
  const size_t dot = version.text.find('.');
  if (dot == 0 || dot > 2 || dot + 2 != version.text.size()) {
    fail_at(version, "{} is not a version", quote(version));
  }
  for (const char digit : version.text) {
    if (digit != '.') module.version = module.version * 10 + (digit - '0');
  }

  const Token start = lexer.peek();
  lexer.expect(".target");
  do {
    const std::string_view word = lexer.expect(TokenKind::word, "a target").text;
    module.debug = module.debug || word == "debug";
    if (!word.starts_with("sm_") && !word.starts_with("compute_")) continue;
    module.target = word;
    std::from_chars(word.data() + word.find('_') + 1, word.data() + word.size(), module.architecture);
  } while (lexer.accept(","));
  if (module.architecture == 0) fail_at(start, "the target names no architecture");

  if (!lexer.accept(".address_size")) return;
  if (!lexer.at("32") && !lexer.at("64")) lexer.fail_expected("32 or 64");
  module.address_size = static_cast<uint32_t>(lexer.take().value);
}

class ModuleParser {
 public:
  ModuleParser(std::string_view text, Module& module)
      : lexer_(text), module_(module), scope_(module, text.size()) {}

  void parse() {
    parse_header(lexer_, module_);
    while (!lexer_.at(TokenKind::end)) parse_statement();
    resolve_aliases();
    module_.build_index();
  }

 private:
  void parse_statement() {
    if (skip_annotation(lexer_) || lexer_.accept(";")) return;
    if (lexer_.accept(".section")) return skip_debug_section();
    if (lexer_.accept(".alias")) return parse_alias();
    const Linkage linkage = parse_linkage(lexer_).value_or(Linkage::internal);
    if (lexer_.at(".entry") || lexer_.at(".func")) return parse_function(lexer_, scope_, linkage);
    if (!at_specifiers(lexer_)) lexer_.fail_expected("a function or a module's variable");
    parse_variables(linkage);
  }

  void parse_variables(Linkage linkage) {
    const Token start = lexer_.peek();
    const Specifiers specifiers = parse_specifiers(lexer_);
    if (specifiers.space == Space::reg || specifiers.space == Space::param)
      refuse_at(start, "a register or a parameter outside a function");
    do {
      for (Declarator& declarator : scope_.parse_declarators(lexer_, specifiers, linkage)) {
        // Declared before its value is read, which may hold its own address.
        const Symbol symbol = scope_.declare(declarator);
        if (!lexer_.accept("=")) continue;
        const auto resolve = [&](const Token& name) { return scope_.resolve(name); };
        parse_initializer(lexer_, declarator, resolve, scope_.initial_bytes_left());
        module_.variables[symbol.index] = std::move(declarator.variable);
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void skip_debug_section() {
    lexer_.expect(TokenKind::dotted, "a section's name");
    lexer_.expect("{");
    while (!lexer_.at(TokenKind::end) && !lexer_.at("{") && !lexer_.at("}")) lexer_.take();
    lexer_.expect("}");
  }

  void parse_alias() {
    const Token alias = lexer_.expect(TokenKind::word, "a function's name");
    lexer_.expect(",");
    aliases_.emplace_back(alias, lexer_.expect(TokenKind::word, "a function's name"));
    lexer_.expect(";");
  }

  uint32_t device_function(const Token& name, bool defined) const {
    const Symbol symbol = scope_.resolve(name);
    if (symbol.kind != SymbolKind::function || module_.functions[symbol.index].is_kernel ||
        module_.functions[symbol.index].defined != defined) {
      fail_at(name, "{} must be a device function {} a body", quote(name), defined ? "with" : "without");
    }
    return symbol.index;
  }

  void resolve_aliases() {
    if (aliases_.empty()) return;
    std::unordered_map<uint32_t, uint32_t> meanings;
    for (const auto& [alias, meant] : aliases_) {
      meanings[device_function(alias, false)] = device_function(meant, true);
    }
    const auto redirect = [&](Symbol& symbol) {
      const auto found = meanings.find(symbol.index);
      if (symbol.kind == SymbolKind::function && found != meanings.end()) symbol.index = found->second;
    };
    for (Function& function : module_.functions) for_each_symbol(function, redirect);
    for (Variable& variable : module_.variables) {
      for (AddressSlot& slot : variable.addresses) redirect(slot.symbol);
    }
  }

  Lexer lexer_;
  Module& module_;
  ModuleScope scope_;
  std::vector<std::pair<Token, Token>> aliases_;
};

}  // namespace

Module parse_header(std::string_view text) {
  Module module;
  Lexer lexer(text);
  parse_header(lexer, module);
  return module;
}

Module parse(std::string_view text) {
  Module module;
  try {
    ModuleParser(text, module).parse();
  } catch (const Error& error) {
    if (module.version <= newest_version) throw;
    fail<Unsupported>("{}; PTX after version {}.{} is supported only in part", error.what(),
                      newest_version / 10, newest_version % 10);
  }
  return module;
}

}  // namespace lockstep::module::ptx
