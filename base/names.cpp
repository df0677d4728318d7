#include "base/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace lockstep {
namespace {

/// "void blur<3>(float*)" gives "blur<3>". Kernels return void, and only templates mangle it.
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

/// The bytes of the character that starts `text`; 0 if it is not UTF-8, or controls rather than shows.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((static_cast<uint8_t>(next) & 0xc0) != 0x80) return 0;
    code = code << 6 | (static_cast<uint8_t>(next) & 0x3fU);
  }
  const auto within = [code](uint32_t first, uint32_t last) { return first <= code && code <= last; };
  const uint32_t lowest = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool is_character = within(lowest, 0x10ffff) && !within(0xd800, 0xdfff) && !within(0xfffe, 0xffff);
  const bool breaks_or_reorders = within(0x2028, 0x202e) || within(0x2066, 0x2069);
  return is_character && !breaks_or_reorders ? length : 0;
}

}  // namespace

bool kernel_matches(const std::string& pattern, const std::string& name) {
  if (glob_matches(pattern, name)) return true;
  const std::string demangled = demangle(name);
  return glob_matches(pattern, demangled) || glob_matches(pattern, without_signature(demangled));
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
