#include "module/ptx/declaration.h"

#include <algorithm>

#include "base/limits.h"
#include "module/ptx/constant.h"

namespace lockstep::module::ptx {
namespace {

uint32_t parse_alignment(Lexer& lexer) {
  const Token token = lexer.expect(TokenKind::integer, "an alignment");
  if (!std::has_single_bit(token.value) || token.value > limits::ptx_alignment_bytes) {
    fail_at(token, "the alignment {} is not a power of two up to 2^30", token.value);
  }
  return static_cast<uint32_t>(token.value);
}

/// The bytes that `dimensions` span, an open one counting as 1.
uint64_t span_bytes(const Declarator& declarator, std::span<const uint64_t> dimensions) {
  uint64_t size = declarator.variable.type.bytes;
  for (const uint64_t dimension : dimensions) {
    if (dimension > limits::resource_bytes / size) {
      fail_at(declarator.name, "{} is larger than 2^40 bytes", quote(declarator.name));
    }
    size *= std::max<uint64_t>(dimension, 1);
  }
  return size;
}

/// The settings of a texture, sampler or surface reference, which nothing reads.
void skip_fields(Lexer& lexer) {
  lexer.expect("{");
  do {
    lexer.expect(TokenKind::word, "a field");
    lexer.expect("=");
    if (is_name(lexer.peek())) {
      lexer.take();
    } else {
      parse_constant(lexer);
    }
  } while (lexer.accept(","));
  lexer.expect("}");
}

class InitializerParser {
 public:
  InitializerParser(Lexer& lexer, Declarator& declarator, const std::function<Symbol(const Token&)>& resolve,
                    uint64_t& budget)
      : lexer_(lexer),
        declarator_(declarator),
        variable_(declarator.variable),
        resolve_(resolve),
        budget_(budget) {}

  /// Returns how many elements the braces held.
  uint64_t parse(uint64_t offset, std::span<const uint64_t> dimensions) {
    if (dimensions.empty()) {
      parse_scalar(offset);
      return 1;
    }
    const Lexer::Nesting nesting(lexer_);
    const uint64_t stride = span_bytes(declarator_, dimensions.subspan(1));
    const uint64_t limit = dimensions[0] != 0 ? dimensions[0] : limits::resource_bytes / stride;
    uint64_t count = 0;
    lexer_.expect("{");
    if (lexer_.accept("}")) return 0;
    do {
      if (count == limit) fail_at(lexer_.peek(), "too many values for {}", quote(declarator_.name));
      parse(offset + count++ * stride, dimensions.subspan(1));
    } while (lexer_.accept(","));
    lexer_.expect("}");
    return count;
  }

 private:
  void parse_scalar(uint64_t offset) {
    const Token start = lexer_.peek();
    const bool masked = start.kind == TokenKind::integer && lexer_.peek_second().text == "(";
    if (masked) {
      parse_masked(offset);
    } else if (is_name(start)) {
      if (variable_.type.bytes != 4 && variable_.type.bytes != 8) {
        fail_at(start, "an address does not fit in an element of {}", quote(declarator_.name));
      }
      parse_address({.offset = offset, .size = variable_.type.bytes});
    } else {
      put(offset, encode(start, parse_constant(lexer_)));
    }
  }

  /// `0xff00(x)` is the second byte of x.
  void parse_masked(uint64_t offset) {
    const Token mask = lexer_.take();
    const int shift = std::countr_zero(mask.value) & 56;
    if (mask.value != uint64_t{0xff} << shift) fail_at(mask, "the mask {} is not one byte", quote(mask));
    lexer_.expect("(");
    if (is_name(lexer_.peek())) {
      parse_address({.offset = offset, .size = 1, .first_byte = static_cast<uint8_t>(shift / 8)});
    } else {
      put(offset, parse_integer(lexer_) >> shift & 0xff);
    }
    lexer_.expect(")");
  }

  void parse_address(AddressSlot slot) {
    slot.generic = lexer_.peek_second().text == "(" && lexer_.accept("generic");
    if (slot.generic) lexer_.expect("(");
    slot.symbol = resolve_(lexer_.expect(TokenKind::word, "a name"));
    if (slot.generic) lexer_.expect(")");
    slot.addend = static_cast<int64_t>(parse_offset(lexer_));
    put(slot.offset, 0);
    variable_.addresses.push_back(slot);
  }

  uint64_t encode(const Token& start, const Constant& value) const {
    const Type type = variable_.type;
    if (value.is_integer() && type.kind != TypeKind::floating) return value.bits;
    if (type.kind == TypeKind::floating || type.kind == TypeKind::bits) {
      if (type.bytes == (value.kind == OperandKind::f32 ? 4 : 8) && !value.is_integer()) return value.bits;
      if (type.bytes == 4) return std::bit_cast<uint32_t>(static_cast<float>(value.to_double()));
      if (type.bytes == 8) return std::bit_cast<uint64_t>(value.to_double());
      refuse_at(start, "a float as the initial value of this type");
    }
    fail_at(start, "{} is not of the type of {}", quote(start), quote(declarator_.name));
  }

  /// Offsets only ever rise.
  void put(uint64_t offset, uint64_t bits) {
    const uint64_t end = offset + variable_.type.bytes;
    const uint64_t growth = end - variable_.initial.size();
    if (growth > budget_) fail_at(declarator_.name, "the initial values take too much memory");
    budget_ -= growth;
    variable_.initial.resize(end);
    std::memcpy(&variable_.initial[offset], &bits, std::min<size_t>(variable_.type.bytes, sizeof bits));
  }

  Lexer& lexer_;
  const Declarator& declarator_;
  Variable& variable_;
  const std::function<Symbol(const Token&)>& resolve_;
  uint64_t& budget_;
};

}  // namespace

std::optional<Space> find_space(const Token& token) {
  // In the order of Space.
  static constexpr std::string_view names[] = {".reg",    ".param", ".local", ".shared",
                                               ".global", ".const", ".tex"};
  const auto* found = std::ranges::find(names, token.text);
  return found == std::end(names) ? std::nullopt : std::optional(static_cast<Space>(found - names));
}

std::optional<Linkage> parse_linkage(Lexer& lexer) {
  if (lexer.accept(".visible")) return Linkage::visible;
  if (lexer.accept(".weak")) return Linkage::weak;
  if (lexer.accept(".common")) return Linkage::common;
  if (lexer.accept(".extern")) return Linkage::external;
  return std::nullopt;
}

bool parse_attributes(Lexer& lexer) {
  if (!lexer.accept(".attribute")) return false;
  bool managed = false;
  lexer.expect("(");
  do {
    if (lexer.accept(".managed")) {
      managed = true;
      continue;
    }
    lexer.expect(".unified");
    lexer.expect("(");
    parse_integer(lexer);
    lexer.expect(",");
    parse_integer(lexer);
    lexer.expect(")");
  } while (lexer.accept(","));
  lexer.expect(")");
  return managed;
}

bool at_specifiers(const Lexer& lexer) {
  return lexer.at(".align") || find_space(lexer.peek());
}

Specifiers parse_specifiers(Lexer& lexer) {
  const uint32_t alignment = lexer.accept(".align") ? parse_alignment(lexer) : 0;
  const std::optional<Space> space = find_space(lexer.peek());
  if (!space) lexer.fail_expected("a state space");
  lexer.take();
  Specifiers specifiers{.space = *space, .alignment = alignment};
  while (lexer.at(TokenKind::dotted)) {
    if (lexer.at(".attribute")) {
      specifiers.managed = parse_attributes(lexer);
    } else if (lexer.accept(".align")) {
      specifiers.alignment = parse_alignment(lexer);
    } else if (lexer.at(".v2") || lexer.at(".v4") || lexer.at(".v8")) {
      specifiers.lanes = lexer.take().text[2] - '0';
    } else if (*space == Space::param && lexer.accept(".ptr")) {
      // The space and the alignment that follow are those of what the parameter points to.
      const Token target = lexer.peek();
      const auto type = lexer.at(TokenKind::dotted) ? find_type(target.text.substr(1)) : std::nullopt;
      if (find_space(target) || (type && type->kind == TypeKind::opaque)) lexer.take();
      if (lexer.accept(".align")) parse_alignment(lexer);
    } else {
      const std::optional<Type> type = find_type(lexer.peek().text.substr(1));
      if (!type || specifiers.type.bytes != 0) break;
      specifiers.type = *type;
      lexer.take();
    }
  }
  if (specifiers.type.bytes == 0) lexer.fail_expected("a type");
  return specifiers;
}

Declarator parse_declarator(Lexer& lexer, const Specifiers& specifiers) {
  Declarator declarator{.name = lexer.expect(TokenKind::word, "a name")};
  Variable& variable = declarator.variable;
  variable.name = declarator.name.text;
  variable.line = declarator.name.line;
  variable.space = specifiers.space;
  variable.type = specifiers.type;
  variable.managed = specifiers.managed;
  variable.alignment = std::max(specifiers.alignment, specifiers.type.bytes * specifiers.lanes);

  std::vector<uint64_t>& dimensions = declarator.dimensions;
  while (lexer.at("[")) {
    const Token bracket = lexer.take();
    if (specifiers.space == Space::reg) fail_at(bracket, "registers cannot form an array");
    if (dimensions.size() == limits::ptx_dimensions)
      fail_at(bracket, "more than {} dimensions", limits::ptx_dimensions);
    const uint64_t dimension = lexer.at("]") ? 0 : parse_integer(lexer);
    if (dimension == 0 && !dimensions.empty()) fail_at(bracket, "only the first dimension may be left open");
    dimensions.push_back(dimension);
    lexer.expect("]");
  }
  if (specifiers.lanes > 1) dimensions.push_back(specifiers.lanes);
  const uint64_t size = span_bytes(declarator, dimensions);
  variable.size = !dimensions.empty() && dimensions[0] == 0 ? 0 : size;
  return declarator;
}

std::vector<Declarator> parse_parameters(Lexer& lexer) {
  std::vector<Declarator> parameters;
  if (!lexer.accept("(") || lexer.accept(")")) return parameters;
  uint64_t end = 0;
  do {
    const bool is_hidden = lexer.accept(".hidden");
    if (!at_specifiers(lexer)) lexer.fail_expected("'.param' or '.reg'");
    Declarator& parameter = parameters.emplace_back(parse_declarator(lexer, parse_specifiers(lexer)));
    if (parameter.variable.space != Space::param && parameter.variable.space != Space::reg)
      fail_at(parameter.name, "{} must be in the .param or .reg space", quote(parameter.name));
    parameter.is_hidden = is_hidden;
    const uint64_t offset = round_up(end, parameter.variable.alignment);
    end = offset + parameter.variable.size;
    if (end > limits::parameter_bytes) fail_at(parameter.name, "the parameters take more than 2^20 bytes");
    parameter.variable.offset = static_cast<uint32_t>(offset);
  } while (lexer.accept(","));
  lexer.expect(")");
  return parameters;
}

void parse_initializer(Lexer& lexer, Declarator& declarator,
                       const std::function<Symbol(const Token&)>& resolve, uint64_t& budget) {
  Variable& variable = declarator.variable;
  const bool in_memory = variable.space == Space::global || variable.space == Space::constant;
  if (!in_memory || variable.linkage == Linkage::external) {
    fail_at(declarator.name, "{} cannot have an initial value", quote(declarator.name));
  }
  if (variable.type.kind == TypeKind::opaque) return skip_fields(lexer);
  const uint64_t count =
      InitializerParser(lexer, declarator, resolve, budget).parse(0, declarator.dimensions);
  if (variable.size == 0) variable.size = count * span_bytes(declarator, declarator.dimensions);
}

}  // namespace lockstep::module::ptx
