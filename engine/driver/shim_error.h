#pragma once

#include <string>
#include <string_view>

namespace lockstep::engine::driver {

/// Traits::own_error for a shim. ZLUDA's own errors are Rust's panics and LLVM's fatal errors. HIP aborts too
/// when a kernel faults, in other words.
std::string shim_error(std::string_view last_words);

}  // namespace lockstep::engine::driver
