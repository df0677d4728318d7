#pragma once

// Names for ports and their files. A recorded name may be of any length, and hold any bytes.

#include <map>
#include <set>
#include <string>
#include <vector>

namespace lockstep::tools {

/// Whether C++ code can declare something of that name: it is an identifier, and no keyword or builtin.
bool is_free_identifier(const std::string& name);

struct PortName {
  /// A short identifier. It is no other kernel's, in any case of letters, and no variable's.
  std::string stem;
  bool has_namesakes = false;  ///< Another kernel is an overload of it, or of the same template.
};

/// By mangled name. Give it all the kernels of a trace, so that names do not depend on which are ported.
std::map<std::string, PortName> name_ports(const std::vector<std::string>& kernels,
                                           const std::set<std::string>& variables);

}  // namespace lockstep::tools
