#include "module/analysis/flow_value.h"

namespace lockstep::module::flow {

bool Value::join(const Value& other) {
  bool grew = false;
  for (const auto& [source, mask] : other.pieces) {
    ByteMask& own = pieces[source];
    grew |= (mask & ~own) != 0;
    own |= mask;
  }
  for (const auto& [variable, offset] : other.places) {
    const auto [own, is_new] = places.emplace(variable, offset);
    const bool widens = own->second.has_value() && own->second != offset;
    if (widens) own->second.reset();
    grew |= is_new || widens;
  }
  return grew;
}

Value Value::shifted(int bytes) const {
  Value result{.places = places};
  if (bytes <= -8 || bytes >= 8) return result;
  for (const auto& [source, mask] : pieces) {
    const auto left = static_cast<ByteMask>(bytes >= 0 ? mask << bytes : mask >> -bytes);
    if (left != 0) result.pieces.emplace(source == loaded ? loaded : source - bytes, left);
  }
  return result;
}

Value Value::masked(ByteMask keep) const {
  if (keep == 0) return {};
  Value result{.places = places};
  for (const auto& [source, mask] : pieces) {
    if ((mask & keep) != 0) result.pieces.emplace(source, mask & keep);
  }
  return result;
}

Value Value::plus(std::optional<int64_t> addend) const {
  Value result;
  for (const Source word : words()) {
    if (!is_parameter(word)) result.pieces.emplace(word, whole);
    if (is_parameter(word) && word % 4 == 0) result.pieces.emplace(moved(word), whole);
  }
  for (const auto& [variable, offset] : places) {
    int64_t sum = 0;
    const bool known = offset && addend && !__builtin_add_overflow(*offset, *addend, &sum);
    result.places.emplace(variable, known ? std::optional(sum) : std::nullopt);
  }
  return result;
}

std::vector<Source> Value::words() const {
  std::vector<Source> sources;
  for (const auto& [source, mask] : pieces) {
    if (mask == whole) sources.push_back(source);
  }
  return sources;
}

bool Value::is_anchored() const {
  const auto found = pieces.find(anchor);
  return found != pieces.end() && found->second == whole;
}

Value operator|(Value first, const Value& second) {
  first.join(second);
  return first;
}

}  // namespace lockstep::module::flow
