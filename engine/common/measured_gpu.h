#pragma once

// Some of the cpu engine's rules are one architecture's, where PTX lets others differ. The engine does not
// know which GPU it is held against, so it lists such instructions, and its caller drops them where it may.

#include <string>
#include <string_view>
#include <vector>

#include "trace/metadata.h"

namespace lockstep::engine {

constexpr std::string_view measured_architecture = "sm_90";

/// The entry in LaunchReport::approximations for an instruction that is known to be exact only there.
inline std::string on_other_gpus(std::string instruction) {
  return instruction.append(" outside ").append(measured_architecture);
}

/// Drops such entries if `reference`, which computed the goldens, follows the engine's rules.
inline void drop_if_measured(std::vector<std::string>& approximations, const trace::Device& reference) {
  if (reference.origin != trace::Origin::cpu && reference.architecture != measured_architecture) return;
  std::erase_if(approximations, [](const std::string& entry) { return entry.ends_with(on_other_gpus("")); });
}

}  // namespace lockstep::engine
