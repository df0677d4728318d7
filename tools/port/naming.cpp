#include "tools/port/naming.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/hash.h"
#include "base/kernels/short_names.h"
#include "base/names.h"
#include "base/parse.h"
#include "replay/native/pairing/names.h"
#include "tools/dump/signature.h"

namespace lockstep::tools {
namespace {

constexpr size_t longest_stem = 64;

constexpr std::string_view taken_words =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t "
    "class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit "
    "continue decltype default delete do double dynamic_cast else enum explicit export extern false float "
    "for friend goto if inline int long main mutable namespace new noexcept not not_eq nullptr operator or "
    "or_eq private protected public register reinterpret_cast requires return short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw true try typedef typeid "
    "typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq "
    // What the device's headers declare.
    "NULL abort abs acos acosh asin asinh assert atan atan2 atanh blockDim blockIdx cbrt ceil clock "
    "copysign cos cosh erf erfc exp exp10 exp2 expm1 fabs floor fma fmax fmin fmod free frexp gamma gridDim "
    "half half2 hypot j0 j1 jn ldexp lgamma linux log log10 log1p log2 logb malloc max memcpy memset min "
    "modf nan norm pow printf ptrdiff_t remainder rint round rsqrt signbit sin sincos sinh size_t sqrt std "
    "tan tanh texture tgamma threadIdx trunc uchar uint ulong unix ushort warpSize y0 y1 yn";

bool is_letter_or_digit(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0;
}

/// Windows takes these for devices, whatever their extension.
bool is_device_name(const std::string& stem) {
  const std::string name = replay::lower_case(stem);
  return name == "con" || name == "prn" || name == "aux" || name == "nul" ||
         (name.size() == 4 && (name.starts_with("com") || name.starts_with("lpt")) && name[3] <= '9');
}

/// Its letters and digits, with one underscore for each run of anything else.
std::string identifier_from(std::string_view text) {
  std::string name;
  for (const char letter : text) {
    if (is_letter_or_digit(letter)) {
      name += letter;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.empty() || name[0] <= '9') name.insert(0, "kernel_");
  name.resize(std::min(name.size(), longest_stem));
  if (name.back() == '_') name.pop_back();
  return name;
}

/// Without scopes and arguments. The demangler gives up on a very long name, whose start still has it.
std::string own_name(const std::string& kernel) {
  if (const std::optional<Signature> signature = signature_of(kernel)) return signature->name;
  if (!kernel.starts_with("_Z")) return kernel;
  std::string_view name = kernel;
  for (std::string_view rest = name.substr(std::min(name.find_first_not_of("_ZNL"), name.size()));;) {
    size_t length = 0;
    rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), length).ptr - rest.data());
    if (length == 0 || length > rest.size()) break;
    name = rest.substr(0, length);
    rest.remove_prefix(length);
    if (kernel[2] != 'N') break;
  }
  return std::string(name);
}

}  // namespace

bool is_free_identifier(const std::string& name) {
  static const std::vector<std::string> taken = split(taken_words, ' ');
  const auto is_in_word = [](char letter) { return is_letter_or_digit(letter) || letter == '_'; };
  return !name.empty() && name[0] > '9' && !name.starts_with("__") && std::ranges::all_of(name, is_in_word) &&
         std::ranges::count(taken, name) == 0 && !find_value_type(name);
}

std::map<std::string, PortName> name_ports(const std::vector<std::string>& kernels,
                                           const std::set<std::string>& variables) {
  const ShortNames short_name(kernels);
  // Each kernel's choices, the plainest first, and how many kernels have each.
  std::map<std::string, std::vector<std::string>> choices;
  std::map<std::string, std::set<std::string>> users;
  for (const std::string& kernel : kernels) {
    const std::string own = own_name(kernel);
    const bool fits_as_it_is = own.size() <= longest_stem && is_free_identifier(own);
    choices[kernel] = {fits_as_it_is ? own : identifier_from(own),
                       identifier_from(without_signature(short_name(kernel))),
                       identifier_from(short_name(kernel))};
    for (const std::string& choice : choices[kernel]) users[replay::lower_case(choice)].insert(kernel);
    users[replay::lower_case(kernel)].insert(kernel);
  }
  std::map<std::string, PortName> names;
  for (const auto& entry : choices) {
    const std::string& kernel = entry.first;
    const auto is_usable = [&](const std::string& stem) {
      const std::set<std::string>& others = users[replay::lower_case(stem)];
      return others.size() == others.count(kernel) && is_free_identifier(stem) && !is_device_name(stem) &&
             !variables.contains(stem);
    };
    const auto usable = std::ranges::find_if(entry.second, is_usable);
    std::string stem = usable != entry.second.end() ? *usable : "";
    for (uint64_t seed = 0; !is_usable(stem); ++seed)
      stem = fmt::format("{}_{:06x}", identifier_from(entry.second[1]), hash64(as_bytes(kernel), seed) >> 40);
    users[replay::lower_case(stem)].insert(kernel);
    names[kernel] = {stem, users[replay::lower_case(entry.second[0])].size() > 1};
  }
  return names;
}

}  // namespace lockstep::tools
