#pragma once

#include <string>
#include <vector>

namespace lockstep::engine::compiler {

/// How source can name an instance of a kernel's template.
struct Instance {
  std::string name;  ///< Unqualified. Empty if the kernel is no template's.
  /// Its address: by its arguments alone, and then with its parameters, which tell overloads apart.
  std::vector<std::string> expressions;
};

/// With `bfloat16`, which is how the source spells that type.
Instance instance_of(const std::string& mangled, const std::string& bfloat16);

}  // namespace lockstep::engine::compiler
