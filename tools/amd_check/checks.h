#pragma once

// The replays of the corpus that `lockstep amd-check` makes, and what each must show.

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compare/result.h"

namespace lockstep::amd_check {

struct EngineChoice {
  std::string name;
  std::string library;  ///< Empty for the system's.
  bool allow_gfx_override = false;
};

/// Builds of ZLUDA differ, so steps may be left out for want of a feature, but none of these kernels'.
struct RequiredKernels {
  std::set<std::string> always;
  std::set<std::string> given_surfaces;
};

/// What ZLUDA is known to get wrong.
struct KnownFault {
  std::string name;  ///< Of the kernel or operation.
  std::string cause;
};

struct Check {
  std::string title;
  EngineChoice engine;
  std::string program;  ///< Names the trace and the folder beside it.

  // The values of replay's options; an empty one is not given. Paths count from the program's folder.
  std::string native;
  std::string policy;
  std::string steps;
  std::string frames;
  std::optional<compare::Mode> mode;
  std::string kernel;

  bool has_planted_fault = false;           ///< In `kernel`. The replay must find it.
  std::optional<RequiredKernels> required;  ///< Without it, every step must run.
  KnownFault known_fault;

  std::filesystem::path trace_in(const std::filesystem::path& corpus) const {
    return corpus / (program + ".lockstep");
  }
};

std::vector<Check> hip_checks(const EngineChoice& hip);
std::vector<Check> zluda_checks(const EngineChoice& zluda);

}  // namespace lockstep::amd_check
