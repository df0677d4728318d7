#pragma once

#include "tools/port/declaration.h"

namespace lockstep::tools {

/// The line by which a source is known as that kernel's, whatever its file is called.
std::string recorded_line(const std::string& kernel);

/// A HIP source with the kernel, an empty body, and comments on what its launches did.
std::string port_source(const KernelSurvey& seen, const Declaration& declared, const std::string& title);

}  // namespace lockstep::tools
