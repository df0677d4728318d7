#pragma once

// Ports that are HIP or CUDA source.

#include "engine/compiler/compiler.h"
#include "replay/native/pairing/replacement.h"
#include "replay/native/pairing/settings.h"
#include "replay/options.h"

namespace lockstep::replay {

using engine::compiler::Source;

/// What d4r's build defines for the variants that --native-accuracy and --native-fp8 choose.
constexpr const char* accuracy_macro = "D4R_ACCURACY";
constexpr const char* fp8_macro = "D4R_FP8_WMMA";

bool is_source(const std::filesystem::path& file);

/// The file's text, with the folder's settings. Throws an Error if it is not text.
Source read_source(const std::filesystem::path& file, const PortSettings& settings);

/// The files that a source may include; none if it cannot be read.
std::set<std::filesystem::path> includes_of(const std::filesystem::path& file, const PortSettings& settings);

/// Adds the flags of its `// d4r-build-flags:` line for that target, and the options' defines.
void add_d4r_flags(Source& source, const Options& options, const std::string& target);

struct CompiledSource {
  Replacement code;
  std::map<std::string, std::string> amd_only;  ///< As in engine::compiler::Compiled.
};

/// Compiles for options.engine, on all cores. Each compiler runs in a process of its own, so that a crash is
/// only that file's problem.
std::vector<CompiledSource> compile_sources(const std::vector<Source>& sources, const Options& options,
                                            const std::string& target);

/// Why a kernel of `amd_only` cannot run.
std::string needs_amd(const std::string& kernel, const std::string& builtin);

}  // namespace lockstep::replay
