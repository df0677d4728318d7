#include "module/ptx/constant.h"

#include <algorithm>
#include <array>

namespace lockstep::module::ptx {
namespace {

constexpr std::string_view warp_size_name = "WARP_SZ";

Constant integer(uint64_t bits, bool is_unsigned = false) {
  return {OperandKind::integer, bits, is_unsigned};
}

Constant truth(bool value) {
  return integer(value ? 1 : 0);
}

Constant real(double value) {
  return {OperandKind::f64, std::bit_cast<uint64_t>(value)};
}

/// 0 for what is not a binary operator.
int precedence(const Token& token) {
  static constexpr std::array<std::string_view, 4> loosest_first[] = {
      {"||"},       {"&&"},     {"|"},          {"^"}, {"&"}, {"==", "!="}, {"<", ">", "<=", ">="},
      {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}};
  if (token.kind != TokenKind::punctuation) return 0;
  for (int level = 0; level < std::ssize(loosest_first); ++level) {
    if (std::ranges::count(loosest_first[level], token.text) != 0) return level + 1;
  }
  return 0;
}

template <class T>
std::optional<bool> compare(std::string_view op, T a, T b) {
  if (op == "==") return a == b;
  if (op == "!=") return a != b;
  if (op == "<") return a < b;
  if (op == ">") return a > b;
  if (op == "<=") return a <= b;
  if (op == ">=") return a >= b;
  return std::nullopt;
}

Constant apply_to_reals(const Token& op, double a, double b) {
  if (const auto result = compare(op.text, a, b)) return truth(*result);
  if (op.text == "+") return real(a + b);
  if (op.text == "-") return real(a - b);
  if (op.text == "*") return real(a * b);
  if (op.text == "/") return real(a / b);
  fail_at(op, "{} needs integers", quote(op));
}

Constant apply(const Token& op, const Constant& left, const Constant& right) {
  if (!left.is_integer() || !right.is_integer()) {
    return apply_to_reals(op, left.to_double(), right.to_double());
  }
  const bool is_unsigned = left.is_unsigned || right.is_unsigned;
  const uint64_t a = left.bits, b = right.bits;
  const auto signed_a = static_cast<int64_t>(a), signed_b = static_cast<int64_t>(b);
  if (const auto result = is_unsigned ? compare(op.text, a, b) : compare(op.text, signed_a, signed_b)) {
    return truth(*result);
  }
  if (op.text == "||") return truth(a != 0 || b != 0);
  if (op.text == "&&") return truth(a != 0 && b != 0);
  if (op.text == "|") return integer(a | b, true);
  if (op.text == "^") return integer(a ^ b, true);
  if (op.text == "&") return integer(a & b, true);
  if (op.text == "+") return integer(a + b, is_unsigned);
  if (op.text == "-") return integer(a - b, is_unsigned);
  if (op.text == "*") return integer(a * b, is_unsigned);
  if (op.text == "<<" || op.text == ">>") {
    if (b > 63) refuse_at(op, "a shift by more than 63 bits");
    if (op.text == "<<") return integer(a << b, left.is_unsigned);
    return left.is_unsigned ? integer(a >> b, true) : integer(signed_a >> b);
  }
  if (b == 0) fail_at(op, "a division by zero");
  if (op.text == "%") return integer(a % b);
  if (is_unsigned) return integer(a / b, true);
  return integer(signed_b == -1 ? 0 - a : static_cast<uint64_t>(signed_a / signed_b));
}

Constant parse_unary(Lexer& lexer) {
  const Lexer::Nesting nesting(lexer);
  const Token token = lexer.take();
  if (token.kind == TokenKind::integer) {
    return integer(token.value, token.text.back() == 'U' || token.value > INT64_MAX);
  }
  if (token.kind == TokenKind::f32) return {OperandKind::f32, token.value};
  if (token.kind == TokenKind::f64) return {OperandKind::f64, token.value};
  if (token.text == warp_size_name) return integer(32);
  if (token.text == "+") return parse_unary(lexer);
  if (token.text == "-") {
    Constant value = parse_unary(lexer);
    const uint64_t sign = uint64_t{1} << (value.kind == OperandKind::f32 ? 31 : 63);
    value.bits = value.is_integer() ? 0 - value.bits : value.bits ^ sign;
    return value;
  }
  const auto integer_operand = [&] {
    const Constant value = parse_unary(lexer);
    if (!value.is_integer()) fail_at(token, "{} needs an integer", quote(token));
    return value.bits;
  };
  if (token.text == "!") return truth(integer_operand() == 0);
  if (token.text == "~") return integer(~integer_operand(), true);
  if (token.text != "(") fail_at(token, "expected a value, found {}", quote(token));
  if (lexer.at(".s64") || lexer.at(".u64")) {
    const bool is_unsigned = lexer.take().text == ".u64";
    lexer.expect(")");
    return integer(integer_operand(), is_unsigned);
  }
  const Constant value = parse_constant(lexer);
  lexer.expect(")");
  return value;
}

Constant parse_binary(Lexer& lexer, int lowest) {
  Constant left = parse_unary(lexer);
  while (precedence(lexer.peek()) >= lowest) {
    const Token op = lexer.take();
    left = apply(op, left, parse_binary(lexer, precedence(op) + 1));
  }
  return left;
}

}  // namespace

double Constant::to_double() const {
  if (kind == OperandKind::f64) return std::bit_cast<double>(bits);
  if (kind == OperandKind::f32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return is_unsigned ? static_cast<double>(bits) : static_cast<double>(static_cast<int64_t>(bits));
}

bool is_name(const Token& token) {
  return token.kind == TokenKind::word && token.text != warp_size_name;
}

Constant parse_constant(Lexer& lexer) {
  const Lexer::Nesting nesting(lexer);
  const Constant condition = parse_binary(lexer, 1);
  if (!lexer.accept("?")) return condition;
  const Constant if_true = parse_constant(lexer);
  lexer.expect(":");
  const Constant if_false = parse_constant(lexer);
  return condition.bits != 0 ? if_true : if_false;
}

uint64_t parse_integer(Lexer& lexer) {
  const Token start = lexer.peek();
  const Constant value = parse_constant(lexer);
  if (!value.is_integer()) fail_at(start, "expected an integer, found {}", quote(start));
  return value.bits;
}

std::optional<uint64_t> parse_count(Lexer& lexer) {
  if (!lexer.accept("<")) return std::nullopt;
  const uint64_t count =
      lexer.accept(warp_size_name) ? 32 : lexer.expect(TokenKind::integer, "a count").value;
  lexer.expect(">");
  return count;
}

uint64_t parse_offset(Lexer& lexer) {
  return lexer.at("+") || lexer.at("-") ? parse_integer(lexer) : 0;
}

}  // namespace lockstep::module::ptx
