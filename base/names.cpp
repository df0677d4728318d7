#include "base/names.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <cstdlib>
#include <memory>

namespace lockstep {
namespace {

bool glob_matches(const std::string& pattern, const std::string& text) {
  return ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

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

}  // namespace

bool kernel_matches(const std::string& pattern, const std::string& name) {
  if (glob_matches(pattern, name)) return true;
  const std::string demangled = demangle(name);
  return glob_matches(pattern, demangled) || glob_matches(pattern, without_signature(demangled));
}

std::string printable(const std::string& text) {
  std::string result;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    if (code < 0x20 || code == 0x7f) {
      result += fmt::format("\\x{:02x}", code);
    } else {
      result += character;
    }
  }
  return result;
}

}  // namespace lockstep
