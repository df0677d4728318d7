#include "tools/explain/listing.h"

#include <algorithm>
#include <array>
#include <set>

#include "module/ptx/scope.h"
#include "tools/explain/source_lines.h"

namespace lockstep::explainer {
namespace {

using image::Element;
using ptx::OperandKind;

constexpr uint32_t not_listed = UINT32_MAX;

/// The types that an instruction names, in order. One of plain bits counts as unsigned.
std::vector<Element> types_of(const ptx::Instruction& instruction) {
  static const std::map<std::string_view, Element> known{
      {"f16", Element::f16},     {"f16x2", Element::f16}, {"bf16", Element::bf16},  {"bf16x2", Element::bf16},
      {"f32", Element::f32},     {"tf32", Element::f32},  {"f64", Element::f64},    {"e4m3", Element::e4m3},
      {"e4m3x2", Element::e4m3}, {"e5m2", Element::e5m2}, {"e5m2x2", Element::e5m2}};
  std::vector<Element> types;
  for (const std::string& modifier : instruction.modifiers) {
    if (const auto found = known.find(modifier); found != known.end()) {
      types.push_back(found->second);
    } else if (const std::optional<ptx::Type> type = ptx::find_type(modifier)) {
      types.push_back(type->kind == ptx::TypeKind::signed_integer ? Element::i32 : Element::u32);
    }
  }
  return types;
}

/// How to read a register of `declared` type, in an operand of the `named` one.
Element element_of(ptx::Type declared, std::optional<Element> named) {
  if (named && is_floating(*named) && element_bytes(*named) <= declared.bytes) return *named;
  const size_t size = std::countr_zero(std::min<uint32_t>(declared.bytes, 8));
  if (declared.kind == ptx::TypeKind::floating)
    return std::array{Element::u8, Element::f16, Element::f32, Element::f64}.at(size);
  return (named == Element::i32 ? std::array{Element::i8, Element::i16, Element::i32, Element::i64}
                                : std::array{Element::u8, Element::u16, Element::u32, Element::u64})
      .at(size);
}

void add_uses(std::vector<Use>& uses, const ptx::Function& function, const ptx::Operand& operand, Use use,
              std::optional<Element> named) {
  if (operand.kind == OperandKind::reg) {
    const auto& [name, type] = function.registers[operand.reg];
    use.reg = operand.reg;
    use.name = name;
    use.bytes = type.bytes;
    use.is_predicate = type.kind == ptx::TypeKind::predicate;
    use.element = element_of(type, named);
    uses.push_back(use);
  }
  for (const ptx::Operand& element : operand.elements) {
    const bool is_base = operand.kind == OperandKind::address && &element == operand.elements.data();
    if (operand.kind == OperandKind::address) use.role = Use::Role::address;
    add_uses(uses, function, element, use, is_base ? std::nullopt : named);
    ++use.position;
  }
}

bool has_result(const Statement& statement) {
  const std::vector<ptx::Operand>& operands = statement.instruction->operands;
  if (statement.is_one_of({"bar", "barrier"})) return statement.has("red");
  return !operands.empty() && operands[0].kind != OperandKind::address && !statement.is_control &&
         !statement.is_one_of({"nanosleep", "pmevent", "stackrestore", "setmaxnreg"});
}

void find_uses(Statement& statement) {
  const ptx::Instruction& instruction = *statement.instruction;
  const ptx::Function& function = *statement.function;
  if (instruction.guard) {
    add_uses(statement.inputs, function, {.kind = OperandKind::reg, .reg = instruction.guard->reg},
             {.role = Use::Role::guard}, {});
  }
  const std::vector<Element> types = types_of(instruction);
  for (uint32_t nth = 0; nth < instruction.operands.size(); ++nth) {
    const ptx::Operand& operand = instruction.operands[nth];
    const bool are_results_of_call = nth == 0 && operand.kind == OperandKind::list;
    if (are_results_of_call) continue;
    std::optional<Element> named;
    if (!types.empty())
      named = types[std::min<size_t>(
          nth, statement.is("mma") ? types.size() - 1 : std::min<size_t>(types.size() - 1, 1))];
    if (operand.kind == OperandKind::address && !statement.is_one_of({"tex", "tld4"})) named.reset();
    add_uses(nth == 0 && has_result(statement) ? statement.results : statement.inputs, function, operand,
             {.operand = nth}, named);
  }
}

Statement statement_of(const ptx::Function& function, const ptx::Instruction& instruction) {
  Statement statement{&function, &instruction};
  statement.is_control = statement.is_one_of({"bra", "brx", "call", "ret", "exit", "trap"});
  statement.is_barrier =
      statement.is("mbarrier") || (statement.is_one_of({"bar", "barrier"}) && !statement.has("warp"));
  statement.is_warp_wide = statement.is_one_of(
      {"shfl", "vote", "match", "redux", "mma", "wmma", "ldmatrix", "stmatrix", "movmatrix"});
  statement.is_atomic = statement.is_one_of({"atom", "red", "sured", "mbarrier"});
  statement.has_address =
      std::ranges::count(instruction.operands, OperandKind::address, &ptx::Operand::kind) != 0;
  find_uses(statement);
  return statement;
}

/// The kernel and all that it may call, in the order of the text.
std::vector<const ptx::Function*> reachable_from(const ptx::Module& module, const ptx::Function& kernel) {
  std::vector<const ptx::Function*> found{&kernel};
  std::set<uint32_t> seen;
  const auto add = [&](uint32_t index) {
    if (!module.functions[index].is_kernel && seen.insert(index).second)
      found.push_back(&module.functions[index]);
  };
  for (size_t nth = 0; nth < found.size(); ++nth) {  // NOLINT(modernize-loop-convert): it grows.
    const ptx::Function& function = *found[nth];
    for (const ptx::Instruction& instruction : function.body) {
      ptx::visit_symbols(instruction.operands, [&](const ptx::Symbol& symbol) {
        if (symbol.kind == ptx::SymbolKind::function) add(symbol.index);
        if (instruction.opcode != "call") return;
        if (symbol.kind == ptx::SymbolKind::targets) {
          for (const ptx::Symbol& target : function.targets[symbol.index].symbols) {
            if (target.kind == ptx::SymbolKind::function) add(target.index);
          }
        }
        if (symbol.kind == ptx::SymbolKind::targets || symbol.kind == ptx::SymbolKind::module_variable)
          std::ranges::for_each(module.address_taken, add);
      });
    }
  }
  std::erase_if(found, [](const ptx::Function* function) { return function->body.empty(); });
  std::ranges::sort(found, {}, [](const ptx::Function* function) {
    return std::pair(function->body[0].line, function->body[0].column);
  });
  return found;
}

std::string on_one_line(std::string_view code) {
  std::string line;
  const char* last_end = code.data();
  for (ptx::Lexer lexer(code); !lexer.at(ptx::TokenKind::end);) {
    const std::string_view token = lexer.take().text;
    if (token.data() != last_end) line += ' ';
    line += token;
    last_end = token.data() + token.size();
  }
  return line;
}

}  // namespace

bool Statement::is_one_of(std::initializer_list<std::string_view> names) const {
  return std::ranges::count(names, instruction->opcode) != 0;
}

bool Statement::takes_an_address() const {
  return is_one_of({"cvta", "alloca", "stacksave", "createpolicy", "mapa"}) ||
         std::ranges::any_of(instruction->operands, [](const ptx::Operand& operand) {
           return operand.kind == OperandKind::symbol || operand.name.starts_with("%reserved_smem");
         });
}

Listing::Listing(std::string text, const std::string& kernel, bool is_port)
    : text_(std::move(text)), is_port_(is_port) {
  try {
    module_ = ptx::parse(text_);
  } catch (const Error& error) {
    throw Unsupported(error.what());
  }
  const ptx::Function* entry = module_.find_function(kernel);
  if (entry == nullptr) fail<Unsupported>("the PTX has no kernel {}", kernel);
  first_statements_.resize(module_.functions.size(), not_listed);
  for (const ptx::Function* function : reachable_from(module_, *entry)) {
    bodies_.push_back({.function = function, .first = static_cast<uint32_t>(statements_.size())});
    first_statements_[function - module_.functions.data()] = statements_.size();
    for (const ptx::Instruction& instruction : function->body)
      statements_.push_back(statement_of(*function, instruction));
  }
  locate_statements();
}

void Listing::locate_statements() {
  ptx::Lexer lexer(text_);
  const auto here = [&] { return static_cast<size_t>(lexer.peek().text.data() - text_.data()); };
  SourceLines sources;
  std::vector<SourceLines::Stack> positions;
  auto body = bodies_.begin();
  Body open;  // The function whose braces are open.
  int depth = 0;
  while (!lexer.at(ptx::TokenKind::end)) {
    if (sources.accept(lexer)) continue;
    Statement* statement = positions.size() < statements_.size() ? &statements_[positions.size()] : nullptr;
    const bool starts_statement = statement != nullptr && lexer.peek().line == statement->instruction->line &&
                                  lexer.peek().column == statement->instruction->column;
    if (open.entry == 0 && (starts_statement || lexer.peek_second().text == ":")) open.entry = here();
    if (!starts_statement) {
      if (lexer.at("{") && depth++ == 0) {
        open = {.opening = here() + 1};
        sources.forget_position();
      }
      if (lexer.take().text == "}") --depth;
      continue;
    }
    if (body != bodies_.end() && body->first == positions.size()) {
      body->opening = open.opening;
      (body++)->entry = open.entry;
    }
    statement->start = here();
    if (lexer.accept("@")) {
      lexer.accept("!");
      lexer.take();
    }
    statement->opcode = here();
    while (!lexer.at(";")) lexer.take();
    statement->end = here() + 1;
    lexer.take();
    statement->next = here();
    positions.push_back(sources.stack());
  }
  for (size_t nth = 0; nth < positions.size(); ++nth)
    statements_[nth].source = sources.describe(positions[nth]);
}

uint32_t Listing::find(uint32_t function, uint32_t instruction, uint32_t line) const {
  const uint64_t index =
      function < first_statements_.size() ? uint64_t{first_statements_[function]} + instruction : not_listed;
  if (index >= statements_.size() || statements_[index].instruction->line != line)
    fail<Unsupported>("the cpu engine runs other PTX than the module's");
  return index;
}

std::string_view Listing::raw_text_of(const Statement& statement) const {
  return std::string_view(text_).substr(statement.opcode, statement.end - statement.opcode);
}

std::string Listing::text_of(const Statement& statement) const {
  return on_one_line(raw_text_of(statement));
}

std::string Listing::guard_of(const Statement& statement) const {
  return on_one_line(std::string_view(text_).substr(statement.start, statement.opcode - statement.start));
}

bool is_ptx(ByteView image) try {
  ptx::parse_header(as_text(image));
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace lockstep::explainer
