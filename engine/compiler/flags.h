#pragma once

// hipcc's flags, for hiprtc and for NVRTC.

#include <filesystem>
#include <string>
#include <vector>

#include "engine/compiler/compiler.h"

namespace lockstep::engine::compiler {

struct Flags {
  /// The source's own, those that it was given, and those of CPATH. All are absolute.
  std::vector<std::filesystem::path> folders;
  /// -D, -U and -include as directives. They go behind the built-in headers, which -DN=4 would break.
  std::string directives;
  /// The definitions that those headers ask for, and all other flags.
  std::vector<std::string> others;
};

Flags read_flags(const Source& source);

std::vector<std::string> hiprtc_options(const Flags& flags);

/// Those that change what the code means. Throws Unsupported for one that NVRTC cannot follow.
std::vector<std::string> nvrtc_options(const Flags& flags);

}  // namespace lockstep::engine::compiler
