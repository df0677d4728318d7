#pragma once

#include <string>
#include <vector>

#include "base/os/glob.h"

namespace lockstep {

/// The C++ spelling of a mangled name. One that is not mangled, or would exceed 32 KiB, stays as it is.
std::string demangle(const std::string& name);

/// "void blur<3>(float*)" gives "blur<3>". Kernels return void, and only templates mangle it.
std::string without_signature(std::string name);

/// Whether the glob `pattern` matches the whole name: mangled, demangled, or demangled without its
/// return type and parameter list.
bool kernel_matches(const std::string& pattern, const std::string& name);
bool any_matches(const std::vector<std::string>& patterns, const std::string& name);

/// Text from a trace with control characters and all that is not UTF-8 escaped, so that it cannot drive a
/// terminal and is valid in XML.
std::string printable(const std::string& text);

}  // namespace lockstep
