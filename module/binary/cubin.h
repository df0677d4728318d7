#pragma once

// NVIDIA's ELF files. Each function throws an Error on a malformed one.

#include <string>
#include <vector>

#include "base/bytes.h"

namespace lockstep::module {

uint32_t cubin_architecture(ByteView cubin);

/// The `.global` and `.const` variables that it defines, in the order of its symbols.
std::vector<std::string> cubin_variable_names(ByteView cubin);
std::vector<std::string> cubin_kernel_names(ByteView cubin);

}  // namespace lockstep::module
