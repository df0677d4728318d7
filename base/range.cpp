#include "base/range.h"

#include "base/error.h"
#include "base/parse.h"

namespace lockstep {

Range parse_range(std::string_view text) {
  const auto number = [&](std::string_view digits) {
    const auto value = parse_number<uint64_t>(digits);
    if (!value) fail("'{}' is not a range: write A:B, A:, :B or A", text);
    if (*value == 0) fail("the range '{}' holds 0, but steps and frames count from 1", text);
    return *value;
  };
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) return {number(text), number(text)};
  Range range;
  if (colon > 0) range.first = number(text.substr(0, colon));
  if (colon + 1 < text.size()) range.last = number(text.substr(colon + 1));
  if (range.first > range.last) fail("the range '{}' ends before it starts", text);
  return range;
}

std::string to_string(const Range& range) {
  if (range.last == Range().last) return fmt::format("{}:", range.first);
  return fmt::format("{}:{}", range.first, range.last);
}

}  // namespace lockstep
