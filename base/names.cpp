#include "base/names.h"

#include <fmt/core.h>
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace lockstep {
namespace {

/// The bytes of the character that starts `text`; 0 if it is not UTF-8, or controls rather than shows.
size_t printable_length(std::string_view text) {
  rapidjson::MemoryStream input(text.data(), text.size());
  unsigned code = 0;
  if (!rapidjson::UTF8<>::Decode(input, &code)) return 0;
  const auto within = [code](unsigned first, unsigned last) { return first <= code && code <= last; };
  const bool controls = code < 0x20 || within(0x7f, 0x9f);
  const bool breaks_or_reorders = within(0x2028, 0x202e) || within(0x2066, 0x2069);
  const bool is_invalid_in_xml = within(0xfffe, 0xffff);
  return controls || breaks_or_reorders || is_invalid_in_xml ? 0 : input.Tell();
}

}  // namespace

std::string without_signature(std::string name) {
  if (name.starts_with("void ")) name.erase(0, 5);
  if (!name.ends_with(')')) return name;
  int depth = 0;
  for (size_t at = name.size(); at-- > 0;) {
    if (name[at] == ')') ++depth;
    if (name[at] == '(' && --depth == 0) return name.substr(0, at);
  }
  return name;
}

bool kernel_matches(const std::string& pattern, const std::string& name) {
  // Each of a policy's rules asks about the same name in turn, and there may be one for every kernel.
  thread_local std::array<std::string, 3> spellings;
  if (name != spellings[0]) {
    const std::string demangled = demangle(name);
    spellings = {name, demangled, without_signature(demangled)};
  }
  const bool is_plain = std::strpbrk(pattern.c_str(), "*?[\\") == nullptr;
  return std::ranges::any_of(spellings, [&](const std::string& spelling) {
    return is_plain ? pattern == spelling : glob_matches(pattern, spelling);
  });
}

bool any_matches(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return kernel_matches(pattern, name); });
}

std::string printable(const std::string& text) {
  std::string result;
  for (std::string_view rest = text; !rest.empty();) {
    const size_t length = printable_length(rest);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<uint8_t>(rest.front()));
    result += rest.substr(0, length);
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace lockstep
