#pragma once

// NVIDIA's ELF files. Each function throws an Error on a malformed one.

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace lockstep::module {

uint32_t cubin_architecture(ByteView cubin);
/// That of the PTX which it was built from, as with `-gencode arch=compute_80,code=sm_90`.
uint32_t cubin_source_architecture(ByteView cubin);
/// The PTX that the assembler copies into a cubin with line or debug information, without its comments. Of a
/// linked cubin, the parts that have such a copy are joined.
std::optional<std::string> cubin_ptx(ByteView cubin);

/// The `.global` and `.const` variables that it defines, in the order of its symbols.
std::vector<std::string> cubin_variable_names(ByteView cubin);
std::vector<std::string> cubin_kernel_names(ByteView cubin);

}  // namespace lockstep::module
