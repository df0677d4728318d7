// The video instructions: bytes, half-words or words are widened to 64 bits, combined, and put back.

#include <algorithm>
#include <string>

#include "engine/cpu/instructions/definitions.h"

namespace lockstep::engine::cpu {
namespace {

/// Some bits of a word, or of the two operands of a SIMD instruction side by side.
struct Field {
  uint32_t start = 0;
  uint32_t bits = 32;
};

/// The same operand without its selector and its minus.
ptx::Operand bare(const ptx::Operand& operand) {
  ptx::Operand copy = operand;
  if (copy.kind == ptx::OperandKind::reg) copy.name.clear();
  copy.negated = false;
  return copy;
}

Value read_word(Decoder& d, size_t index) {
  if (d.operand(index).negated && !d.is("vmad")) d.refuse("an operand cannot be negated");
  return d.resize(d.read(bare(d.operand(index)), types::b32), true);
}

/// Operand 3, which has no selector.
Value read_third(Decoder& d, bool is_signed) {
  return d.resize(d.read(3, types::b32), true, is_signed);
}

void write_word(Decoder& d, Value value) {
  d.write(bare(d.operand(0)), d.resize(value, false), types::b32);
}

bool take_signedness(Decoder& d) {
  return d.take_type({types::u32, types::s32}).is_signed();
}

/// The fields that a selector such as "b3120" names, lowest first, in a value of `width` bits.
std::vector<Field> fields_of(Decoder& d, const std::string& selector, uint32_t width) {
  const uint32_t bits = selector[0] == 'b' ? 8 : 16;
  std::vector<Field> fields;
  for (size_t i = selector.size(); i-- > 1;)
    fields.push_back({static_cast<uint8_t>(selector[i] - '0') * bits, bits});
  if ((selector[0] != 'b' && selector[0] != 'h') || fields.empty() ||
      std::ranges::any_of(fields, [&](Field field) { return field.start >= width; })) {
    d.refuse(fmt::format(".{} selects nothing", selector));
  }
  return fields;
}

std::string selector_of(Decoder& d, size_t index, const char* otherwise) {
  const ptx::Operand& operand = d.operand(index);
  return operand.kind == ptx::OperandKind::reg && !operand.name.empty() ? operand.name : otherwise;
}

Field scalar_field(Decoder& d, size_t index) {
  const std::string selector = selector_of(d, index, "");
  if (selector.size() > 2) d.refuse(fmt::format(".{} selects too much", selector));
  return selector.empty() ? Field{} : fields_of(d, selector, 32)[0];
}

Value extract(Decoder& d, Value from, Field field, bool is_signed) {
  const auto function = [](uint64_t a, uint32_t above, uint32_t others, bool extend) {
    return extend ? static_cast<uint64_t>(static_cast<int64_t>(a << above) >> others) : a << above >> others;
  };
  return d.apply(function, from, d.constant(64 - field.start - field.bits), d.constant(64 - field.bits),
                 d.constant(is_signed));
}

Value insert(Decoder& d, Value into, Field field, Value value) {
  const auto function = [](uint64_t word, uint64_t a, uint32_t start, uint64_t mask) {
    return (word & ~(mask << start)) | (a & mask) << start;
  };
  return d.apply(function, into, value, d.constant(field.start),
                 d.constant((uint64_t{1} << field.bits) - 1, true));
}

Value read_scalar(Decoder& d, size_t index, bool is_signed) {
  return extract(d, read_word(d, index), scalar_field(d, index), is_signed);
}

enum Kind : uint32_t {
  add,
  subtract,
  average,
  difference,
  minimum,
  maximum,
  shift_left,
  shift_right,
  compare
};

/// The detail of a minimum or a maximum.
constexpr uint32_t as_unsigned = 1;

struct Operation {
  Kind kind;
  /// For a comparison, 1 if it holds for less, 2 for equal and 4 for greater. For a shift, whether it wraps.
  uint32_t detail = 0;
};

Operation take_operation(Decoder& d, Kind kind) {
  if (kind == compare) return {kind, 1 + d.require_one_of({"lt", "eq", "le", "gt", "ne", "ge"})};
  return {kind, kind >= shift_left ? d.require_one_of({"clamp", "wrap"}) : 0};
}

Value combine(Decoder& d, Operation operation, Value left, Value right) {
  const auto function = [](int64_t a, int64_t b, Kind kind, uint32_t detail) -> int64_t {
    const uint64_t sum = to_word(a) + to_word(b);
    const uint64_t excess = to_word(a) - to_word(b);
    const uint64_t shift = detail != 0 ? to_word(b) % 32 : std::min<uint64_t>(b, 32);
    const bool below = detail == as_unsigned ? to_word(a) < to_word(b) : a < b;
    switch (kind) {
      case add: return from_word<int64_t>(sum);
      case subtract: return from_word<int64_t>(excess);
      case average: return from_word<int64_t>(sum + (from_word<int64_t>(sum) >= 0 ? 1 : 0)) >> 1;
      case difference: return from_word<int64_t>(a < b ? -excess : excess);
      case minimum: return below ? a : b;
      case maximum: return below ? b : a;
      case shift_left: return a << shift;
      case shift_right: return a >> shift;
      default: return detail >> (a < b ? 0 : a == b ? 1 : 2) & 1;
    }
  };
  return d.apply(function, left, right, d.constant(operation.kind), d.constant(operation.detail));
}

Value clamp(Decoder& d, Value value, uint32_t bits, bool is_signed) {
  const uint64_t lowest = is_signed ? UINT64_MAX << (bits - 1) : 0;
  value = combine(d, {maximum}, value, d.constant(lowest, true));
  return combine(d, {minimum}, value, d.constant(lowest + (uint64_t{1} << bits) - 1, true));
}

struct Signs {
  bool result, a, b;
};

Signs take_signs(Decoder& d, Kind kind) {
  const bool first = take_signedness(d);
  const bool a = kind == compare ? first : take_signedness(d);
  return {first, a, take_signedness(d)};
}

/// Since Volta the assembler emulates these, and departs from the PTX manual where the comments say.
void scalar(Decoder& d, Kind kind) {
  const Signs signs = take_signs(d, kind);
  const Field target = scalar_field(d, 0);
  Value value = combine(d, take_operation(d, kind), read_scalar(d, 1, signs.a), read_scalar(d, 2, signs.b));
  if (kind != compare && d.take("sat")) {
    if (kind >= shift_left) {
      // A shift keeps 34 bits, and saturates to a word whatever the target.
      value = extract(d, clamp(d, extract(d, value, {0, 34}, true), 32, signs.result), {}, true);
    } else if (target.bits < 32) {
      // What is negative counts as too large.
      const uint64_t highest = (uint64_t{1} << (target.bits - (signs.result ? 1 : 0))) - 1;
      value = combine(d, {minimum, as_unsigned}, value, d.constant(highest, true));
    } else if (!signs.result) {
      // There is no upper limit.
      value = combine(d, {maximum}, value, d.constant(0, true));
    } else {
      value = clamp(d, value, 32, signs.result);
    }
  }
  if (target.bits < 32) {
    // The upper half is not shifted into place.
    if (target.bits == 16) value = extract(d, value, target, false);
    value = insert(d, read_third(d, false), target, value);
  } else if (const auto second = d.take_one_of({"add", "min", "max"})) {
    // A sum or a difference first wraps around, and an unsigned result is compared as 64 unsigned bits.
    if (kind == add || kind == subtract) value = extract(d, value, {}, true);
    const Operation operation{std::array{add, minimum, maximum}.at(*second), signs.result ? 0 : as_unsigned};
    value = combine(d, operation, value, read_third(d, signs.result));
  }
  write_word(d, value);
}

void simd(Decoder& d, Kind kind) {
  const bool halves = d.instruction().opcode.ends_with('2');
  const uint32_t bits = halves ? 16 : 8;
  const auto fields = [&](size_t index, const char* of_halves, const char* of_bytes) {
    const std::string selector = selector_of(d, index, halves ? of_halves : of_bytes);
    std::vector<Field> found = fields_of(d, selector, index == 0 ? 32 : 64);
    if (found[0].bits != bits || (index != 0 && found.size() != 32 / bits))
      d.refuse(fmt::format(".{} does not suit it", selector));
    return found;
  };
  const std::vector<Field> of_a = fields(1, "h10", "b3210");
  const std::vector<Field> of_b = fields(2, "h32", "b7654");
  const Signs signs = take_signs(d, kind);
  const Operation operation = take_operation(d, kind);
  const bool accumulate = d.take("add");
  const bool saturate = kind != compare && !accumulate && d.take("sat");
  const Value both = insert(d, read_word(d, 1), {32, 32}, read_word(d, 2));
  Value result = read_third(d, false);
  for (const Field target : fields(0, "h10", "b3210")) {
    const size_t i = target.start / bits;
    Value value =
        combine(d, operation, extract(d, both, of_a[i], signs.a), extract(d, both, of_b[i], signs.b));
    if (saturate) value = clamp(d, value, bits, signs.result);
    result = accumulate ? combine(d, {add}, result, value) : insert(d, result, target, value);
  }
  write_word(d, result);
}

void multiply_add(Decoder& d) {
  enum Form : uint32_t { minus_product = 1, minus_addend = 2, plus_one = 4, is_signed = 8, saturate = 16 };
  const Signs signs = take_signs(d, add);
  uint32_t form =
      (d.operand(1).negated != d.operand(2).negated) * minus_product | d.operand(3).negated * minus_addend;
  if (signs.a || signs.b || form != 0) form |= is_signed;
  form |= d.take("po") * plus_one | d.take("sat") * saturate;
  const auto scale = d.take_one_of({"shr7", "shr15"});
  if (scalar_field(d, 0).bits != 32 || scalar_field(d, 3).bits != 32)
    d.refuse("only its factors have selectors");
  // The assembler takes every whole word as signed.
  const auto function = [](int32_t a, int32_t b, int32_t c, uint32_t how, uint32_t shift) {
    const int64_t product = int64_t{a} * b;
    const int64_t sum = ((how & minus_product) != 0 ? -product : product) +
                        ((how & minus_addend) != 0 ? -int64_t{c} : c) + ((how & plus_one) != 0 ? 1 : 0);
    const int64_t scaled = (how & is_signed) != 0 ? sum >> shift : from_word<int64_t>(to_word(sum) >> shift);
    const int64_t lowest = (how & is_signed) != 0 ? INT32_MIN : 0;
    return static_cast<uint32_t>((how & saturate) != 0 ? std::clamp(scaled, lowest, lowest + UINT32_MAX)
                                                       : scaled);
  };
  const auto word = [&](size_t index, bool extend) { return d.resize(read_scalar(d, index, extend), false); };
  write_word(d, d.apply(function, word(1, signs.a), word(2, signs.b), word(3, false), d.constant(form),
                        d.constant(scale ? 7 + 8 * *scale : 0)));
}

template <Kind kind>
void video(Decoder& d) {
  const char last = d.instruction().opcode.back();
  if (last == '2' || last == '4') return simd(d, kind);
  scalar(d, kind);
}

}  // namespace

constinit const Definitions video_instructions = {
    {{"vadd", "vadd2", "vadd4"}, video<add>},
    {{"vsub", "vsub2", "vsub4"}, video<subtract>},
    {{"vabsdiff", "vabsdiff2", "vabsdiff4"}, video<difference>},
    {{"vmin", "vmin2", "vmin4"}, video<minimum>},
    {{"vmax", "vmax2", "vmax4"}, video<maximum>},
    {{"vset", "vset2", "vset4"}, video<compare>},
    {{"vavrg2", "vavrg4"}, video<average>},
    {{"vshl"}, video<shift_left>},
    {{"vshr"}, video<shift_right>},
    {{"vmad"}, multiply_add},
};

}  // namespace lockstep::engine::cpu
