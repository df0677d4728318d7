#include "tools/dump/signature.h"

#include <algorithm>
#include <array>

#include "base/names.h"

namespace lockstep::tools {
namespace {

using enum image::Element;

struct Scalar {
  std::string_view name;
  image::Element element;
  std::string_view vector;  ///< Its vectors' names, without the number.
};

/// The first of each element is the one that spelling_of() gives.
constexpr std::array<Scalar, 16> scalars{{{"float", f32, "float"},
                                          {"double", f64, "double"},
                                          {"int", i32, "int"},
                                          {"unsigned int", u32, "uint"},
                                          {"short", i16, "short"},
                                          {"unsigned short", u16, "ushort"},
                                          {"signed char", i8, "char"},
                                          {"unsigned char", u8, "uchar"},
                                          {"long long", i64, "longlong"},
                                          {"unsigned long long", u64, "ulonglong"},
                                          {"long", i64, "long"},
                                          {"unsigned long", u64, "ulong"},
                                          {"char", i8, ""},
                                          {"bool", u8, ""},
                                          {"__half", f16, "__half"},
                                          {"__nv_bfloat16", bf16, "__nv_bfloat16"}}};

/// A trace is from Linux, where `long` has 64 bits. In a port that is compiled on Windows it would have 32.
std::string in_hip(std::string name) {
  if (name == "long") return "ptrdiff_t";
  if (name == "unsigned long") return "size_t";
  if (const std::string stem = name.substr(0, name.size() - 1); stem == "long" || stem == "ulong")
    return stem + "long" + name.back();
  return name.starts_with("__nv_") ? name.replace(0, 5, "__hip_") : name;
}

/// Splits at each `separator` outside all brackets.
std::vector<std::string> split_outside_brackets(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  if (text.empty()) return parts;
  parts.emplace_back();
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (depth == 0 && text.substr(at).starts_with(separator)) {
      at += separator.size() - 1;
      parts.emplace_back();
      continue;
    }
    if (std::string_view("(<[{").find(text[at]) != std::string_view::npos) ++depth;
    if (std::string_view(")>]}").find(text[at]) != std::string_view::npos) --depth;
    parts.back() += text[at];
  }
  return parts;
}

ParameterType parameter_type(const std::string& text) {
  std::string_view base = text;
  for (size_t before = 0; before != base.size();) {
    before = base.size();
    for (const std::string_view ending : {"*", " const", " volatile"}) {
      if (base.ends_with(ending)) base.remove_suffix(ending.size());
    }
  }
  return {std::string(base), text.substr(base.size())};
}

}  // namespace

std::optional<ValueType> find_value_type(const std::string& name) {
  if (name == "dim3") return ValueType{name, u32, 3, 4};
  for (const auto& [scalar, element, vector] : scalars) {
    const uint32_t size = element_bytes(element);
    if (name == scalar) return ValueType{in_hip(name), element, 1, size};
    if (vector.empty() || name.size() != vector.size() + 1 || !name.starts_with(vector)) continue;
    const uint32_t lanes = name.back() - '0';
    if (lanes >= 1 && lanes <= 4)
      return ValueType{in_hip(name), element, lanes, lanes == 3 ? size : std::min(lanes * size, 16U)};
  }
  return std::nullopt;
}

std::string spelling_of(image::Element element) {
  auto found = std::ranges::find(scalars, element, &Scalar::element);
  if (found == scalars.end())
    found = std::ranges::find(scalars, element_bytes(element) == 2 ? u16 : u8, &Scalar::element);
  return in_hip(std::string(found->name));
}

std::optional<Signature> signature_of(const std::string& kernel) {
  const std::string demangled = demangle(kernel);
  const std::string qualified = without_signature(demangled);
  const size_t opening = (demangled.starts_with("void ") ? 5 : 0) + qualified.size();
  if (demangled == kernel || qualified.empty() || opening + 2 > demangled.size()) return std::nullopt;

  Signature signature{.scopes = split_outside_brackets(qualified, "::")};
  const std::string last = std::move(signature.scopes.back());
  signature.scopes.pop_back();
  signature.name = last.substr(0, last.find('<'));
  if (signature.name.size() != last.size() && last.ends_with('>')) {
    std::string_view arguments = std::string_view(last).substr(signature.name.size() + 1);
    arguments.remove_suffix(arguments.ends_with(" >") ? 2 : 1);
    signature.template_arguments = split_outside_brackets(arguments, ", ");
  }
  const std::string list = demangled.substr(opening + 1, demangled.size() - opening - 2);
  for (const std::string& text : split_outside_brackets(list, ", "))
    signature.parameters.push_back(parameter_type(text));
  return signature;
}

}  // namespace lockstep::tools
