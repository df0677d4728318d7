// Comparisons and selection.

#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/floats.h"

namespace lockstep::engine::cpu {
namespace {

/// A comparison is the set of outcomes for which it holds.
enum Outcome : uint32_t { less = 1, equal = 2, greater = 4, unordered = 8 };

uint32_t take_comparison(Decoder& d, Type type) {
  if (type.is_integer() && !type.is_signed()) {
    constexpr std::array<uint32_t, 4> outcomes{less, less | equal, greater, greater | equal};
    if (const auto choice = d.take_one_of({"lo", "ls", "hi", "hs"})) return outcomes.at(*choice);
  }
  // In the order of their sets, read as numbers from 1.
  if (type.is_integer()) return 1 + d.require_one_of({"lt", "eq", "le", "gt", "ne", "ge"});
  return 1 + d.require_one_of({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu",
                               "neu", "geu"});
}

template <class T>
Value compare(Decoder& d, Value left, Value right, uint32_t outcomes) {
  if constexpr (std::is_integral_v<T>) {
    // Every loop has one of these, so they get by with one comparison.
    const bool opposite = std::popcount(outcomes) == 2;
    const uint32_t only = opposite ? outcomes ^ (less | equal | greater) : outcomes;
    const Value flip = d.constant(to_word(opposite));
    if (only == equal)
      return d.apply([](T a, T b, uint32_t by) { return to_word(a == b) ^ by; }, left, right, flip);
    if (only == greater) std::swap(left, right);
    return d.apply([](T a, T b, uint32_t by) { return to_word(a < b) ^ by; }, left, right, flip);
  } else {
    const auto holds = [](T a, T b, uint32_t wanted) {
      uint32_t outcome = (to_word(a < b) & less) | (to_word(a == b) & equal) | (to_word(a > b) & greater);
      outcome |= to_word(outcome == 0) & unordered;
      return (outcome & wanted) != 0;
    };
    return d.apply(holds, left, right, d.constant(outcomes));
  }
}

/// The comparison of operands 1 and 2: one predicate, or for a pair of halves one for each.
std::vector<Value> compare_operands(Decoder& d, Type type) {
  const uint32_t outcomes = take_comparison(d, type);
  Value left = d.read(1, type);
  Value right = d.read(2, type);
  if (d.take("ftz")) {
    left = flush(d, left, type);
    right = flush(d, right, type);
  }
  if (type == types::f32) return {compare<float>(d, left, right, outcomes)};
  if (type == types::f64) return {compare<double>(d, left, right, outcomes)};
  if (!is_half(type))
    return {d.with_integer(type, [&]<class T>() { return compare<T>(d, left, right, outcomes); })};

  std::vector<Value> results;
  const auto half_at = [&](Value halves, uint32_t at) {
    return with_half(type, [&]<const image::FloatFormat & format>() {
      return d.apply([](uint32_t pair, uint32_t shift) { return widen<format>(pair >> shift); }, halves,
                     d.constant(at));
    });
  };
  for (uint32_t shift = 0; shift < 8U * type.bytes; shift += 16) {
    results.push_back(compare<float>(d, half_at(left, shift), half_at(right, shift), outcomes));
  }
  return results;
}

/// Joins each predicate with operand 3, if the instruction says how.
void combine(Decoder& d, std::vector<Value>& predicates) {
  const std::optional<uint32_t> how = d.take_one_of({"and", "or", "xor"});
  if (!how) return;
  const Value other = d.read(3, types::pred);
  for (Value& predicate : predicates) {
    predicate = *how == 0   ? d.apply([](uint32_t a, uint32_t b) { return a & b; }, predicate, other)
                : *how == 1 ? d.apply([](uint32_t a, uint32_t b) { return a | b; }, predicate, other)
                            : d.apply([](uint32_t a, uint32_t b) { return a ^ b; }, predicate, other);
  }
}

void set_predicate(Decoder& d) {
  const auto [first, second] = d.pair(0);
  std::vector<Value> results = compare_operands(d, d.take_type());
  if (second != nullptr && results.size() == 1)
    results.push_back(d.apply([](uint32_t a) { return ~a; }, results[0]));
  combine(d, results);
  d.write(*first, results[0], types::pred);
  if (second != nullptr) d.write(*second, results[1], types::pred);
}

void set(Decoder& d) {
  const Type type = d.take_type();
  if (type.wide() || type.bytes == 1) d.refuse("its type is not supported");
  std::vector<Value> results = compare_operands(d, d.take_type());
  combine(d, results);
  const uint64_t truth = is_half(type)        ? (is_bfloat(type) ? bf16 : image::f16).one() * 0x10001
                         : type == types::f32 ? image::f32.one()
                                              : UINT32_MAX;
  const auto spread = [](uint32_t low, uint32_t high, uint32_t bits) {
    return ((low & 0xffff) | high << 16) & bits;
  };
  d.write(d.apply(spread, results.front(), results.back(), d.constant(truth)), type);
}

/// Operand 3 of `slct` chooses by its sign.
Value is_not_negative(Decoder& d) {
  const Type type = d.take_type({types::s32, types::f32});
  Value value = d.read(3, type);
  if (type == types::s32) return compare<int32_t>(d, value, d.constant(0), greater | equal);
  if (d.take("ftz")) value = flush(d, value, type);
  return compare<float>(d, value, d.constant(0), greater | equal);
}

void select(Decoder& d) {
  const Type type = d.take_type();
  const Value choice = d.is("selp") ? d.read(3, types::pred) : is_not_negative(d);
  d.with_word(type, [&]<class T>() {
    const auto choose = [](T a, T b, bool first) { return first ? a : b; };
    d.write(d.apply(choose, d.read(1, type), d.read(2, type), choice), type);
  });
}

void test_property(Decoder& d) {
  enum Class : uint32_t { zero = 1, subnormal = 2, normal = 4, infinite = 8, nan = 16 };
  constexpr std::array<uint32_t, 6> classes{
      zero | subnormal | normal, infinite, ~nan, nan, zero | normal, subnormal};
  const uint32_t property =
      d.require_one_of({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Type type = d.take_type({types::f32, types::f64});
  d.with_word(type, [&]<class T>() {
    const auto test = [](T bits, uint32_t wanted) {
      constexpr image::FloatFormat format = format_of<T>;
      const Class found = format.is_nan(bits)           ? nan
                          : !format.is_finite(bits)     ? infinite
                          : format.magnitude(bits) == 0 ? zero
                          : format.flush(bits) != bits  ? subnormal
                                                        : normal;
      return (found & wanted) != 0;
    };
    d.write(d.apply(test, d.read(1, type), d.constant(classes.at(property))), types::pred);
  });
}

}  // namespace

constinit const Definitions comparison_instructions = {
    {{"setp"}, set_predicate}, {{"set"}, set}, {{"selp", "slct"}, select}, {{"testp"}, test_property}};

}  // namespace lockstep::engine::cpu
