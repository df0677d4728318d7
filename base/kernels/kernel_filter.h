#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// What --kernel and --skip-kernel say. Each is a list of patterns for kernel_matches().
struct KernelFilter {
  std::vector<std::string> only;  ///< If there are any, only launches that match one, and no other steps.
  std::vector<std::string> skipped;

  bool empty() const { return only.empty() && skipped.empty(); }
  /// Whether copies, fills and other steps that are no launch pass the filter.
  bool takes_other_steps() const { return only.empty(); }
  bool skips(const std::string& kernel) const;
  bool takes(const std::string& kernel) const;
};

/// As in "blur", "blur or draw", and "* except gemm*". Empty for an empty filter.
std::string to_string(const KernelFilter& filter);

}  // namespace lockstep
