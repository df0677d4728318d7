#pragma once

// Putting images together. This needs no library, so that the interposer can use it.

#include <string>
#include <vector>

#include "base/bytes.h"

namespace lockstep::module {

/// Several PTX modules as one, under the newest of their versions and targets. What one declares `.extern`,
/// another may define. Each keeps its private names.
std::string join_ptx(const std::vector<std::string>& modules);

/// A fatbin of a cubin for `architecture` (90 for sm_90) and the PTX that it was made from.
Bytes make_fatbin(ByteView cubin, uint32_t architecture, const std::string& ptx);

}  // namespace lockstep::module
