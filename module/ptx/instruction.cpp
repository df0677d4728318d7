#include "module/ptx/function.h"

#include <algorithm>

#include "module/ptx/constant.h"

namespace lockstep::module::ptx {
namespace {

bool is_special_register(std::string_view name) {
  static constexpr std::string_view stems[] = {"%tid",
                                               "%ntid",
                                               "%ctaid",
                                               "%nctaid",
                                               "%laneid",
                                               "%warpid",
                                               "%nwarpid",
                                               "%smid",
                                               "%nsmid",
                                               "%gridid",
                                               "%clusterid",
                                               "%nclusterid",
                                               "%is_explicit_cluster",
                                               "%clock",
                                               "%pm",
                                               "%envreg",
                                               "%globaltimer",
                                               "%total_smem_size",
                                               "%aggr_smem_size",
                                               "%dynamic_smem_size",
                                               "%stackend",
                                               "%current_graph_exec"};
  static constexpr std::string_view families[] = {"%lanemask_", "%cluster_", "%reserved_smem_offset_",
                                                  "%clock_", "%globaltimer_"};
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789_") + 1);
  return std::ranges::find(stems, stem) != std::end(stems) ||
         std::ranges::any_of(families, [&](std::string_view family) { return name.starts_with(family); });
}

class InstructionParser {
 public:
  InstructionParser(Lexer& lexer, FunctionScope& scope, const Function& function)
      : lexer_(lexer), scope_(scope), function_(function) {}

  Instruction parse() {
    Instruction instruction{.line = lexer_.peek().line, .column = lexer_.peek().column};
    if (lexer_.accept("@")) instruction.guard = parse_guard();
    instruction.opcode = opcode_ = lexer_.expect(TokenKind::word, "an instruction").text;
    while (lexer_.at(TokenKind::dotted)) instruction.modifiers.emplace_back(lexer_.take().text.substr(1));
    if (lexer_.accept(";")) return instruction;
    do {
      instruction.operands.push_back(parse_operand());
    } while (lexer_.accept(","));
    lexer_.expect(";");
    return instruction;
  }

 private:
  Guard parse_guard() {
    const bool negated = lexer_.accept("!");
    const Token name = lexer_.expect(TokenKind::word, "a predicate");
    const std::optional<Operand> found = scope_.find(name.text);
    if (!found && is_special_register(name.text)) refuse_at(name, "a special register as a guard");
    if (!found || found->kind != OperandKind::reg ||
        function_.registers[found->reg].type.kind != TypeKind::predicate) {
      fail_at(name, "{} is not a predicate register", quote(name));
    }
    return {found->reg, negated};
  }

  Operand parse_operand() {
    if (opcode_ == "bra") return label(lexer_.expect(TokenKind::word, "a label"));
    if (lexer_.at("[")) return parse_address();
    if (opcode_ == "call" && lexer_.at("(")) return parse_group(OperandKind::list, ")");
    Operand first = parse_scalar_or_vector();
    if (!lexer_.accept("|")) return first;
    Operand pair{.kind = OperandKind::pair};
    pair.elements.push_back(std::move(first));
    pair.elements.push_back(parse_scalar());
    return pair;
  }

  Operand parse_scalar_or_vector() {
    return lexer_.at("{") ? parse_group(OperandKind::vector, "}") : parse_scalar();
  }

  Operand parse_group(OperandKind kind, std::string_view closer) {
    Operand group{.kind = kind};
    lexer_.take();
    if (kind == OperandKind::list && lexer_.accept(closer)) return group;
    do {
      group.elements.push_back(parse_scalar());
    } while (lexer_.accept(","));
    lexer_.expect(closer);
    return group;
  }

  Operand parse_address() {
    Operand address{.kind = OperandKind::address};
    lexer_.expect("[");
    if (is_name(lexer_.peek())) {
      const Token name = lexer_.peek();
      const OperandKind kind = address.elements.emplace_back(parse_name()).kind;
      if (kind == OperandKind::vector) {
        fail_at(name, "{} cannot be the base of an address", quote(name));
      }
      address.value = parse_offset(lexer_);
    } else {
      address.elements.push_back({.kind = OperandKind::integer, .value = parse_integer(lexer_)});
    }
    while (lexer_.accept(",")) address.elements.push_back(parse_scalar_or_vector());
    lexer_.expect("]");
    lexer_.accept(".unified");
    return address;
  }

  Operand parse_scalar() {
    if (lexer_.accept("_")) return {.kind = OperandKind::sink};
    const bool negated = (lexer_.at("!") || lexer_.at("-")) && is_name(lexer_.peek_second());
    if (negated) lexer_.take();
    if (!is_name(lexer_.peek())) {
      const Constant constant = parse_constant(lexer_);
      return {.kind = constant.kind, .value = constant.bits};
    }
    const Token name = lexer_.peek();
    Operand operand = parse_name();
    if (negated && operand.kind != OperandKind::reg) fail_at(name, "{} cannot be negated", quote(name));
    operand.negated = negated;
    const bool plain_register = operand.kind == OperandKind::reg && !negated && operand.name.empty();
    if (operand.kind == OperandKind::symbol && lexer_.at("["))
      refuse_at(name, "an operand written array[index]");
    if (operand.kind == OperandKind::symbol ||
        ((plain_register || operand.kind == OperandKind::special) && lexer_.at("+")))
      operand.value = parse_offset(lexer_);
    return operand;
  }

  Operand parse_name() {
    const Token name = lexer_.take();
    std::optional<Operand> operand = scope_.find(name.text);
    if (!operand && !is_special_register(name.text)) return label(name);
    if (!operand) operand = Operand{.kind = OperandKind::special, .name = std::string(name.text)};
    if (operand->kind == OperandKind::symbol || !lexer_.at(TokenKind::dotted)) return std::move(*operand);

    const Token suffix = lexer_.take();
    const size_t lane =
        suffix.text.size() == 2 ? std::string_view("xyzwrgba").find(suffix.text[1]) : SIZE_MAX;
    if (operand->kind == OperandKind::vector && lane != SIZE_MAX && lane % 4 < operand->elements.size()) {
      return std::move(operand->elements[lane % 4]);
    }
    if (operand->kind == OperandKind::special && lane != SIZE_MAX) {
      operand->name += {'.', "xyzw"[lane % 4]};
    } else if (operand->kind == OperandKind::reg && opcode_.starts_with('v') && opcode_ != "vote") {
      operand->name = suffix.text.substr(1);
    } else {
      fail_at(suffix, "{} has no part {}", quote(name), quote(suffix));
    }
    return std::move(*operand);
  }

  Operand label(const Token& name) {
    return {.kind = OperandKind::symbol, .symbol = scope_.refer_to_label(name)};
  }

  Lexer& lexer_;
  FunctionScope& scope_;
  const Function& function_;
  std::string_view opcode_;
};

}  // namespace

Instruction parse_instruction(Lexer& lexer, FunctionScope& scope, const Function& function) {
  return InstructionParser(lexer, scope, function).parse();
}

}  // namespace lockstep::module::ptx
