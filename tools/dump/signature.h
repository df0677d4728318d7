#pragma once

// What a mangled name says of a kernel's declaration.

#include <optional>
#include <string>
#include <vector>

#include "image/layout.h"

namespace lockstep::tools {

/// A scalar or a short vector that both CUDA and HIP have.
struct ValueType {
  std::string spelling;  ///< HIP's.
  image::Element element = image::Element::u8;
  uint32_t lanes = 1;
  uint32_t alignment = 1;  ///< CUDA's.

  uint32_t size() const { return lanes * element_bytes(element); }
};

/// From a name as the demangler spells it, such as "unsigned int", "float4" or "__nv_bfloat16".
std::optional<ValueType> find_value_type(const std::string& name);
/// How C++ spells a scalar of that type, or else an unsigned one of its size.
std::string spelling_of(image::Element element);

/// "float const* const*" has the base "float" and the suffix " const* const*".
struct ParameterType {
  std::string base;
  std::string suffix;

  bool is_pointer() const { return suffix.ends_with('*'); }
};

struct Signature {
  std::vector<std::string> scopes;
  std::string name;
  std::optional<std::vector<std::string>> template_arguments;
  std::vector<ParameterType> parameters;
};

/// Nothing for a name that cannot be demangled.
std::optional<Signature> signature_of(const std::string& kernel);

}  // namespace lockstep::tools
