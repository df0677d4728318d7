#include "tools/explain/engines/latitude.h"

#include <cmath>

namespace lockstep::explainer {
namespace {

using image::Element;
using Kind = Divergence::Kind;

struct Precision {
  double step = 0;      ///< Of one unit in the last place, as a share of the value at most.
  double smallest = 0;  ///< The smallest normal.
};

Precision precision_of(Element element) {
  switch (element) {
    case Element::f16: return {0x1p-10, 0x1p-14};
    case Element::bf16: return {0x1p-7, 0x1p-126};
    case Element::f32: return {0x1p-23, 0x1p-126};
    case Element::f64: return {0x1p-52, 0x1p-1022};
    default: return {};
  }
}

/// The largest finite magnitude in an operand of the event and its peers; operand 0 stands for all.
double largest_input(const Log& log, EventId id, uint32_t operand = 0) {
  double largest = 0;
  log.for_each_input(id, [&](EventId peer, size_t nth) {
    const Use& use = log.statement(id).inputs[nth];
    if (!is_floating(use.element) || (operand != 0 && use.operand != operand)) return;
    for (const double number : numbers_in(value_of(use, log.inputs(peer)[nth].bits))) {
      if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
    }
  });
  return largest;
}

bool reads_a_product(const Log& log, EventId id) {
  bool found = false;
  log.for_each_source(id, true, [&](EventId source) {
    const Statement& statement = log.statement(source);
    found |= statement.is_one_of({"mov", "neg"}) ||
             (may_be_fused(statement) && !statement.is_one_of({"add", "sub"}));
  });
  return found;
}

/// How far off a result of that size may be. Nothing if it must be exact. The bounds are a few times PTX's,
/// since both engines err.
std::optional<double> allowed_error(const Log& log, EventId id, Element element, double size) {
  const Statement& statement = log.statement(id);
  const auto [step, smallest] = precision_of(element);
  if (step == 0) return std::nullopt;
  if (statement.has("approx") || statement.has("full")) {
    if (statement.is_one_of({"sin", "cos"})) return 0x1p-18 * std::max(1.0, largest_input(log, id));
    const double share = statement.is("tanh")      ? std::max(0x1p-9, 4 * step)
                         : element == Element::f64 ? 0x1p-18
                                                   : 8 * step;
    return share * (statement.is("lg2") ? std::max(size, 1.0) : size) + smallest;
  }
  if (statement.is_one_of({"mma", "wmma"}) && !statement.has_address) {
    constexpr double most_products = 32;
    const double terms =
        most_products * largest_input(log, id, 1) * largest_input(log, id, 2) + largest_input(log, id, 3);
    return 4 * step * std::max(size, terms) + smallest;
  }
  if (statement.is("tex")) return std::max(size, 1.0) / 128;  // Weights have eight bits.
  if (statement.is_atomic) return std::max(0x1p-12, 16 * step) * size;
  if (may_be_fused(statement) && statement.is_one_of({"add", "sub"}) && reads_a_product(log, id))
    return 4 * step * std::max(size, largest_input(log, id)) + step * smallest;
  return std::nullopt;
}

bool is_unspecified(const Log& log, EventId id) {
  const Statement& statement = log.statement(id);
  const auto varies = [](const ptx::Operand& operand) {
    return std::ranges::any_of(std::array{"%clock", "%globaltimer", "%smid", "%nsmid", "%warpid", "%nwarpid",
                                          "%gridid", "%envreg", "%total_smem"},
                               [&](const char* name) { return operand.name.starts_with(name); });
  };
  if (statement.is_one_of({"activemask", "mbarrier"}) ||
      std::ranges::any_of(statement.instruction->operands, varies))
    return true;
  if (statement.is("shfl"))
    return log.events[id].lanes < warp_size && log.events[id].from == log.events[id].rank;
  if (!statement.is_one_of({"div", "rem"}) || statement.inputs.empty()) return false;
  const Use& divisor = statement.inputs.back();
  return divisor.operand == 2 && !is_floating(divisor.element) && log.inputs(id).back().bits == 0;
}

}  // namespace

bool may_be_fused(const Statement& statement) {
  if (statement.results.size() != 1 || !is_floating(statement.results[0].element)) return false;
  if (statement.is_one_of({"div", "rcp"})) return statement.has("approx") || statement.has("full");
  return statement.is_one_of({"add", "sub", "mul"}) &&
         std::ranges::none_of(std::array{"rn", "rz", "rm", "rp"},
                              [&](const char* mode) { return statement.has(mode); });
}

Kind classify(const Log& log, EventId id, const Value& expected, const Value& actual) {
  const Statement& statement = log.statement(id);
  const bool is_result = !expected.name.empty();
  if (is_result && (statement.is("atom") || is_unspecified(log, id))) return Kind::unspecified;
  if (statement.is("sust") && statement.has("p")) {
    const auto codes = [](Value value) {
      value.element = value.bits.size() == 2 ? Element::u16 : Element::u8;
      return value;
    };
    if (expected.bits.size() <= 2 && distance(codes(expected), codes(actual)) <= 1) return Kind::rounding;
  }
  if (!is_floating(expected.element)) return Kind::wrong;

  const std::vector<double> right = numbers_in(expected);
  const std::vector<double> given = numbers_in(actual);
  const size_t bytes = element_bytes(expected.element);
  Kind kind = Kind::unspecified;
  for (size_t nth = 0; nth < right.size(); ++nth) {
    if (std::memcmp(&expected.bits[nth * bytes], &actual.bits[nth * bytes], bytes) == 0 ||
        (std::isnan(right[nth]) && std::isnan(given[nth])))
      continue;
    const std::optional<double> allowed = allowed_error(log, id, expected.element, std::abs(right[nth]));
    const bool is_close =
        allowed && std::isfinite(right[nth]) && std::abs(right[nth] - given[nth]) <= *allowed;
    if (!is_close) return Kind::wrong;
    kind = Kind::rounding;
  }
  return kind;
}

}  // namespace lockstep::explainer
