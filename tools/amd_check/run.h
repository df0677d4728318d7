#pragma once

// Does the work of `lockstep devices` and `lockstep replay` in this process. Their workers load the GPU's
// libraries, so a crash or a hang there is a result like any other.

#include "engine/inventory.h"
#include "replay/result.h"
#include "tools/amd_check/checks.h"

namespace lockstep::amd_check {

/// What a command gave besides its result.
struct Attempt {
  std::vector<std::string> command;   ///< The command line that does the same, the program first.
  std::string printed;                ///< By the workers, and so by the GPU's libraries.
  std::vector<std::string> warnings;  ///< A line each.
  std::string error;                  ///< What ended the command early.
  bool is_unavailable = false;        ///< The error is that a library or a device is not there.
  double seconds = 0;
};

struct DevicesAttempt : Attempt {
  std::optional<engine::Inventory> result;
};

struct ReplayAttempt : Attempt {
  std::optional<replay::Result> result;
};

DevicesAttempt list_devices(const EngineChoice& choice);
ReplayAttempt run_check(const Check& check, const std::filesystem::path& corpus);

}  // namespace lockstep::amd_check
