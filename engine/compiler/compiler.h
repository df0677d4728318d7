#pragma once

// Compiles the sources of ports, with hiprtc or NVRTC. Neither needs a device or an SDK's headers.
//
// Both functions that compile throw
//   Unavailable   when there is no compiler, or it does not know the target;
//   Unsupported   when the file as a whole needs AMD, or a part of HIP that is missing here;
//   Error         when the source is wrong, with the first diagnostics on one line.

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace lockstep::engine::compiler {

struct Source {
  std::filesystem::path path;
  std::string text;
  std::vector<std::filesystem::path> include_folders;
  /// As for hipcc. NVRTC gets those that have a meaning there.
  std::vector<std::string> flags;
  /// The mangled names of the recorded kernels. Those that the source has a template of are instantiated.
  std::vector<std::string> wanted;
};

struct Compiled {
  /// A code object, or the text of PTX.
  Bytes image;
  /// The kernels in the image that must not run, by mangled name, each with the builtin that it needs.
  std::map<std::string, std::string> amd_only;
};

/// `runtime_path` names the HIP runtime, beside which hiprtc is looked for. It may be empty.
Compiled compile_for_amd(const Source& source, const std::string& target,
                         const std::filesystem::path& runtime_path);

/// `architecture` is like "sm_90", or empty for the cpu engine.
Compiled compile_to_ptx(const Source& source, const std::string& architecture);

/// The existing files that a source may include. Conditions are not evaluated.
std::set<std::filesystem::path> find_includes(const Source& source);

/// The unqualified names after `__global__` in a source and its includes. It goes by text alone, and so
/// serves a file that does not compile.
std::set<std::string> declared_kernels(const Source& source);

/// Respells a demangled name of a kernel or a variable, so that those from nvcc, NVRTC and hiprtc compare
/// equal: HIP's types become CUDA's, and the marks of internal linkage go.
std::string with_cuda_types(std::string demangled);

}  // namespace lockstep::engine::compiler
