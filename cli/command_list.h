#pragma once

#include "cli/options.h"

namespace lockstep::cli {

/// In the order of the help.
std::vector<Command> all_commands();

}  // namespace lockstep::cli
